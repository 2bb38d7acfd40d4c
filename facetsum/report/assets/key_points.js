// Ranked key points, and summaries whose claims open their reviews.
"use strict";

const KIND_TITLES = { complaint: "Complaints", praise: "Praise", request: "Requests", fact: "Also mentioned" };
const INITIAL_ROW_COUNTS = { complaint: 8, praise: 6, request: 4, fact: 3 };

/** The key points that have reviews in `scope`, each with its `selection`: by count, with bare verdicts last. */
function rankKeyPoints(scope, keyPoints) {
  return keyPoints
    .filter(isVisible)
    .map((point) => ({ ...point, selection: selectTopic(scope, point) }))
    .filter(({ kind, selection }) => selection.reviews.length > (kind === "fact" ? 1 : 0))
    .sort((a, b) => a.is_verdict - b.is_verdict || b.selection.reviews.length - a.selection.reviews.length);
}

/** The text opens the reviews too, but only the number is a tab stop. */
function renderClaim({ text, aspect, alert, change }, selection) {
  return [
    createElement("span.claim", { dir: "auto", onclick: () => openReviews(selection) }, text),
    createElement(
      "span.tags",
      {},
      aspect != null && createElement("span.tag", {}, formatAspectName(aspect)),
      alert && createElement("span.tag.severe", {}, formatLabel(alert)),
      change && renderChangeTag(change, selection.kind),
    ),
  ];
}

const findMaxCount = (points) => Math.max(...points.map(({ selection }) => selection.reviews.length));

/** `maxCount` is the number of reviews of a full bar. All the tables of a page have the same. */
function renderKeyPointTable(scope, points, kind, maxCount) {
  const { periods } = scope;
  const hasEffects = points.some(({ effect }) => effect);
  const rows = points.map((point, index) => {
    const { selection } = point;
    const onclick = () => openReviews(selection);
    return createElement(
      "tr",
      {},
      createElement("td.rank", {}, index + 1),
      createElement("th", { scope: "row" }, renderClaim(point, selection)),
      createElement(
        "td.support",
        {},
        createElement(
          "div",
          {},
          renderBar(selection.reviews.length / maxCount, kind),
          renderSelectionCount(selection, formatShare(selection)),
        ),
      ),
      periods && createElement("td.trend", { onclick }, renderSparkline(selection.reviews, periods, kind)),
      hasEffects && createElement("td.effect", point.effect ? { onclick } : {}, renderEffect(point.effect)),
    );
  });
  const columns = [
    ["rank", "#"],
    ["text", "Key point"],
    ["support", ["Reviews", createElement("small", {}, "count and share")]],
    periods && ["trend", ["Trend", createElement("small", {}, `share by ${periods.unit}`)]],
    hasEffects && [
      "effect",
      ["Rating effect", createElement("small", {}, scope.isFiltered ? "unfiltered" : "95% interval")],
    ],
  ];
  return renderTable("key-points", KIND_TITLES[kind], columns, rows);
}

function renderKeyPointCards(scope, keyPoints) {
  const ranked = Map.groupBy(rankKeyPoints(scope, keyPoints), ({ kind }) => kind);
  const getKindRowCount = (kind) => getRowCount(kind, INITIAL_ROW_COUNTS[kind]);
  const maxCount = findMaxCount([...ranked].flatMap(([kind, points]) => points.slice(0, getKindRowCount(kind))));
  return Object.entries(KIND_TITLES).map(([kind, title]) => {
    const points = ranked.get(kind) ?? [];
    if (!points.length)
      return kind !== "fact" && renderCard(`kind-${kind}`, title, describeEmptyList("None in these reviews."));
    const rowCount = getKindRowCount(kind);
    return renderCard(
      `kind-${kind}`,
      title,
      null,
      renderKeyPointTable(scope, points.slice(0, rowCount), kind, maxCount),
      points.length > rowCount && renderMoreButton(kind, rowCount),
    );
  });
}

/** The range of `words` where `text` joins them to an `earlier` range without their subject: "is clean and quiet". */
function findMergedRange(text, words, earlier) {
  for (const { index } of words.matchAll(/ /g)) {
    if (!earlier.words.startsWith(words.slice(0, index + 1))) break;
    const pattern = new RegExp(`^(,? and |, )${RegExp.escape(words.slice(index + 1))}(?=[.,]| and )`);
    const match = pattern.exec(text.slice(earlier.end));
    if (match) return { start: earlier.end + match[1].length, end: earlier.end + match[0].length };
  }
}

/** The `start` and `end` in `text` of each `statement` that it contains, in ascending order. */
function locateStatements(text, statements) {
  const ranges = [];
  for (const statement of statements) {
    const words = statement.text.replace(/(?<=[^\s.!?…])[\s.!?…]+$/u, "");
    const position = Math.max(0, ...ranges.map(({ end }) => end));
    const starts = [words, words.charAt(0).toLowerCase() + words.slice(1)].map((form) => text.indexOf(form, position));
    const start = Math.min(...starts.filter((index) => index >= 0));
    const merged = ranges.map((earlier) => findMergedRange(text, words, earlier)).find(Boolean);
    if (merged || start < Infinity) ranges.push({ statement, words, start, end: start + words.length, ...merged });
  }
  return ranges.sort((a, b) => a.start - b.start);
}

function renderStatement(scope, statement, wording) {
  const selection = selectTopic(scope, statement);
  const onclick = () => selection.reviews.length && openReviews(selection);
  const tailStart = wording.search(/\S{0,16}$/u); // the count stays on the line of the last word
  return createElement(
    "span.statement",
    {},
    createElement("span.claim", { onclick }, wording.slice(0, tailStart)),
    createElement(
      "span.tail",
      {},
      createElement("span.claim", { onclick }, wording.slice(tailStart)),
      renderSelectionCount(selection, !statement.is_key_point && "quoted"),
    ),
    statement.minority && createElement("span.tag", {}, "Minority view"),
  );
}

/** The paragraph, with each statement's count after its words. One that the paragraph rewords is listed after it. */
function renderSummary(scope, { text, statements }) {
  const ranges = locateStatements(text, statements);
  const nodes = [];
  let position = 0;
  for (const { statement, start, end } of ranges) {
    nodes.push(text.slice(position, start));
    position = end + /^[.,!?…”]*/.exec(text.slice(end))[0].length;
    nodes.push(renderStatement(scope, statement, text.slice(start, position)));
  }
  const reworded = statements
    .filter((statement) => !ranges.some((range) => range.statement === statement))
    .map((statement) => [" ", renderStatement(scope, statement, statement.text)]);
  return [
    createElement("p.prose", { dir: "auto" }, nodes, text.slice(position)),
    reworded.length > 0 && createElement("p.prose.sources", {}, reworded),
  ];
}
