// The report's data. Every review has an index, and an entity's reviews are consecutive, the newest first. Dates,
// ratings, kept columns and aspects are loaded at the start; an entity's key points and review texts on demand.
"use strict";

// review_columns.py has the same constants.
const NO_DATE = -(2 ** 31);
const [NEUTRAL, POSITIVE, NEGATIVE] = [1, 2, 3];
const ANY_ALERT_KEY = "alert:"; // the prefix of the key of each kind
const MAX_CACHED_CHUNKS = 64;

const site = JSON.parse(document.body.dataset.site);
const chunkPromises = new Map();

/** Every data file is one call of this. */
function receive(data) {
  document.currentScript.data = data;
}

function loadChunk(name) {
  return new Promise((resolve, reject) => {
    const script = createElement("script", { src: `${site.prefix}data/${name}` });
    script.onload = script.onerror = () => {
      script.remove();
      if (script.data) resolve(script.data);
      else reject(new Error(`Cannot read data/${name}. Reload the page: the report may have been rebuilt.`));
    };
    document.head.append(script);
  });
}

function loadCachedChunk(name) {
  const promise = chunkPromises.get(name) ?? loadChunk(name);
  promise.catch(() => chunkPromises.delete(name));
  chunkPromises.delete(name);
  chunkPromises.set(name, promise);
  if (chunkPromises.size > MAX_CACHED_CHUNKS) chunkPromises.delete(chunkPromises.keys().next().value);
  return promise;
}

function decodeArray(base64, ArrayType = Int32Array) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return new ArrayType(bytes.buffer);
}

/** The first index whose element, or its `getValue`, is at least `value`. */
function findLowerBound(sorted, value, getValue = (element) => element) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (getValue(sorted[middle]) < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** `ranges` are consecutive, and each has a `start`. */
const findRange = (ranges, review) => ranges[findLowerBound(ranges, review + 1, ({ start }) => start) - 1];
const findEntity = (review) => findRange(site.entities, review);

async function loadSite() {
  const [overview, ...shards] = await Promise.all([site.overview, ...site.shards].map(loadChunk));
  const reviewCount = shards.flatMap((shard) => shard.review_count).reduce((sum, count) => sum + count, 0);
  Object.assign(site, {
    reviewCount,
    entities: [],
    textChunks: [],
    dates: new Int32Array(reviewCount),
    ratings: new Float32Array(reviewCount),
    mentions: site.aspects.map(() => new Uint8Array(reviewCount)),
    attributes: new Map(), // by name: the `values`, of which the first is null, and each review's index in them
    alerts: new Map(), // by kind: the reviews
    changes: overview.changes,
    comparisons: overview.comparisons,
    keyPoints: overview.key_points.map((point) => ({ ...point, reviews: decodeArray(point.reviews) })),
  });
  shards.forEach(appendShard);
  site.entitiesById = new Map(site.entities.map((entity) => [entity.id, entity]));
  for (const group of Map.groupBy(site.entities, ({ name }) => normalizeText(name).trim()).values()) {
    for (const entity of group) entity.label = group.length > 1 ? `${entity.name} (${entity.id})` : entity.name;
  }
  site.hasDates = site.dates.some((day) => day !== NO_DATE);
  site.ratingValues = [...new Set(site.ratings)].filter(Number.isFinite).sort((a, b) => a - b);
}

function appendShard(shard) {
  const offset = site.entities.at(-1)?.end ?? 0;
  shard.entity_id.forEach((id, row) => {
    const start = site.entities.at(-1)?.end ?? 0;
    const [name, file] = [shard.name[row] || id, shard.page_files[shard.chunk[row]]];
    site.entities.push({ id, name, file, start, end: start + shard.review_count[row] });
  });
  shard.texts.files.forEach((file, index) => site.textChunks.push({ file, start: offset + shard.texts.starts[index] }));
  site.dates.set(decodeArray(shard.dates), offset);
  site.ratings.set(decodeArray(shard.ratings, Float32Array), offset);
  shard.aspects.forEach((codes, aspect) => site.mentions[aspect].set(decodeArray(codes, Uint8Array), offset));
  for (const { kind, reviews } of shard.alerts) {
    if (!site.alerts.has(kind)) site.alerts.set(kind, []);
    for (const review of reviews) site.alerts.get(kind).push(offset + review);
  }
  for (const { name, values, codes } of shard.attributes) {
    if (!site.attributes.has(name))
      site.attributes.set(name, { values: [null], codesByValue: new Map(), codes: new Int32Array(site.reviewCount) });
    const column = site.attributes.get(name);
    for (const value of values) {
      if (!column.codesByValue.has(value)) column.codesByValue.set(value, column.values.push(value) - 1);
    }
    const siteCodes = [0, ...values.map((value) => column.codesByValue.get(value))];
    column.codes.set(
      decodeArray(codes).map((code) => siteCodes[code]),
      offset,
    );
  }
}

/** The changes of `entity` or, with null, of all entities. */
const listChanges = (entity) => site.changes.filter(({ entity_id }) => !entity || entity_id === entity.id);
const findGeneralSummary = (summaries) => summaries.find(({ aspect }) => aspect == null);

/** An entity's `keyPoints`, `targets` and `summaries`. Each key point, target and statement has its `reviews`. */
async function loadPage(entity) {
  const page = (await loadCachedChunk(entity.file)).find(({ entity_id }) => entity_id === entity.id);
  const reviewsByKey = new Map(page.topics?.map(({ key, reviews }) => [key, reviews]));
  const addReviews = (topic) => ({
    ...topic,
    reviews: Int32Array.from(reviewsByKey.get(topic.key) ?? []).map((review) => entity.start + review),
  });
  const changes = new Map(listChanges(entity).map((change) => [change.key, change]));
  return {
    keyPoints: (page.key_points ?? []).map((point) => ({ ...addReviews(point), change: changes.get(point.key) })),
    targets: (page.targets ?? []).map(addReviews),
    summaries: (page.summaries ?? []).map((summary) => ({
      ...summary,
      statements: summary.statements.map(addReviews),
    })),
  };
}

/** A review's `id`, its `title` and `text` as arrays of code points, and the `spans` to mark for a selection. */
async function loadReview(review, { key, keys = [key], spansByReview }) {
  const { file, start } = findRange(site.textChunks, review);
  const [chunk, row] = [await loadCachedChunk(file), review - start];
  const [values, spans] = [chunk.spans[row] ?? [], [...(spansByReview?.get(review) ?? [])]];
  const isMarked = (spanKey) => (key === ANY_ALERT_KEY ? spanKey.startsWith(key) : keys.includes(spanKey));
  for (let index = 0; index < values.length; index += 3) {
    if (isMarked(chunk.keys[values[index]])) spans.push(values.slice(index + 1, index + 3));
  }
  return { review, id: chunk.review_id[row], title: [...(chunk.title[row] ?? "")], text: [...chunk.text[row]], spans };
}

/** NaN where none of the reviews has a rating. */
function computeMeanRating(reviews) {
  let [sum, count] = [0, 0];
  for (const review of reviews) {
    if (Number.isNaN(site.ratings[review])) continue;
    sum += site.ratings[review];
    count++;
  }
  return sum / count;
}

const normalizeText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const compareText = new Intl.Collator("en", { numeric: true }).compare;

/** The entities whose name or id holds every word of the query, whatever the case and accents. */
function searchEntities(entities, query) {
  const words = normalizeText(query).split(/\s+/).filter(Boolean);
  if (!words.length) return entities;
  return entities.filter((entity) => {
    entity.searchText ??= normalizeText(`${entity.name} ${entity.id}`);
    return words.every((word) => entity.searchText.includes(word));
  });
}
