// An entity's aspects: counts and summaries, sentiment over time, and its rank among the entities.
"use strict";

const MIN_OPINIONS = 5; // a share based on fewer opinions than this is shown faintly and ranked apart
const POLARITY_CODES = { positive: POSITIVE, neutral: NEUTRAL, negative: NEGATIVE };

// The aspects that are switched off. The choice holds from page to page.
const hiddenAspects = new Set();
const listVisibleAspects = () => [...site.aspects.keys()].filter((aspect) => !hiddenAspects.has(aspect));
const isVisible = ({ aspect }) => !hiddenAspects.has(aspect);
const describeEmptyList = (message) => (hiddenAspects.size ? "None for the aspects that are switched on." : message);
const formatAspectName = (aspect) => formatLabel(site.aspects[aspect]);

function renderAspectSwitches() {
  const switches = site.aspects.map((_, aspect) => {
    const onclick = () => {
      if (!hiddenAspects.delete(aspect)) hiddenAspects.add(aspect);
      redrawPage();
    };
    const attributes = { "aria-pressed": !hiddenAspects.has(aspect), onclick };
    return createElement("button.chip", attributes, formatAspectName(aspect));
  });
  return createElement("div.chips", { role: "group", "aria-label": "Aspects to show" }, switches);
}

/** How the filtered reviews of `entity`, or with null of all, judge an aspect. `share` is NaN without opinions. */
function countAspect(entity, aspect) {
  const [codes, counts, end] = [site.mentions[aspect], [0, 0, 0, 0], entity?.end ?? site.reviewCount];
  for (let review = entity?.start ?? 0; review < end; review++) {
    if (!reviewMask || reviewMask[review]) counts[codes[review]]++;
  }
  const [positive, neutral, negative] = Object.values(POLARITY_CODES).map((code) => counts[code]);
  const opinionCount = positive + negative;
  return {
    positive,
    neutral,
    negative,
    opinionCount,
    mentions: opinionCount + neutral,
    share: positive / opinionCount,
  };
}

function selectAspect(scope, aspect, ...polarities) {
  const [codes, accepted] = [site.mentions[aspect], polarities.map((polarity) => POLARITY_CODES[polarity])];
  const reviews = scope.reviews.filter((review) => accepted.includes(codes[review]));
  const title = `${formatAspectName(aspect)}: ${polarities.length < 3 ? polarities.join(" or ") : "all mentions"}`;
  return { title, scope, key: `aspect:${aspect}`, reviews };
}

function renderAspectRow(scope, aspect, summary, maxMentions) {
  const counts = countAspect(scope.entity, aspect);
  const polarities = Object.keys(POLARITY_CODES);
  const present = polarities.filter((polarity) => counts[polarity]);
  const bar = createElement(
    "span.stack",
    { style: { width: `${(100 * counts.mentions) / maxMentions}%` } },
    present.map((polarity) => createElement(`i.${polarity}`, { style: { flexGrow: counts[polarity] } })),
  );
  const keys = present.map((polarity) =>
    createElement(
      "span.key",
      {},
      createElement(`i.${polarity}`),
      renderCount(counts[polarity], () => selectAspect(scope, aspect, polarity), polarity),
    ),
  );
  const total = renderCount(
    counts.mentions,
    () => selectAspect(scope, aspect, ...polarities),
    counts.mentions === 1 ? "review" : "reviews",
  );
  const noSummaryMessage = site.has_summaries ? "Mentioned, but with nothing to summarize." : "Not summarized yet.";
  const noMentionMessage = `Not mentioned in any review${scope.isFiltered ? " that passes the filters" : ""}.`;
  const emptyMessage = counts.mentions ? noSummaryMessage : noMentionMessage;
  return createElement(
    "article.aspect",
    {},
    createElement(
      "div",
      {},
      createElement("header", {}, createElement("h3", {}, formatAspectName(aspect)), counts.mentions > 0 && total),
      counts.mentions > 0 && [
        createElement("span.track", { "aria-hidden": true }, bar),
        createElement("p.keys", {}, keys),
      ],
    ),
    createElement("div", {}, summary && counts.mentions ? renderSummary(scope, summary) : renderNote(emptyMessage)),
  );
}

/** The share of positive opinions before and after the period that best halves them, where both have enough. */
function describeShift(positive, negative, periodNames) {
  const sumRange = (counts, start, end) => counts.slice(start, end).reduce((total, count) => total + count, 0);
  const countOpinions = (start, end) => sumRange(positive, start, end) + sumRange(negative, start, end);
  const smallerCounts = periodNames.map((_, period) => Math.min(countOpinions(0, period), countOpinions(period)));
  const split = smallerCounts.lastIndexOf(Math.max(...smallerCounts));
  if (smallerCounts[split] < MIN_OPINIONS) return "Too few opinions to show a change";
  const formatSide = (start, end) => formatPercent(sumRange(positive, start, end) / countOpinions(start, end));
  return `${formatSide(0, split)} positive before ${periodNames[split]}, ${formatSide(split)} since`;
}

function renderAspectTrends(scope, aspects) {
  const { countReviews, names } = scope.periods;
  const selections = aspects.map((aspect) => selectAspect(scope, aspect, "positive", "negative"));
  const minMaximum = Math.max(...selections.flatMap(({ reviews }) => countReviews(reviews)));
  const charts = aspects.flatMap((aspect, index) => {
    if (!selections[index].reviews.length) return [];
    const series = ["positive", "negative"].map((name) => [name, selectAspect(scope, aspect, name).reviews]);
    return createElement(
      "div",
      {},
      createElement("h3", {}, formatAspectName(aspect)),
      renderNote(describeShift(...series.map(([, reviews]) => countReviews(reviews)), names)),
      renderPeriodChart("Opinions", selections[index], series, { minMaximum }),
    );
  });
  const note = ["positive", "negative"].map((name) => createElement("span.key", {}, createElement(`i.${name}`), name));
  const volume = createElement(
    "div",
    {},
    createElement("h3", {}, "All reviews"),
    renderNote("On any aspect"),
    renderVolumeChart(scope),
  );
  return renderCard("", "Over time", note, createElement("div.trends", {}, volume, charts));
}

/** Where an entity's share of positive opinions lies among those of the others. */
function renderAspectRank(entity, aspect) {
  const own = countAspect(entity, aspect);
  const renderRow = (...cells) =>
    createElement("div.versus", {}, createElement("h3", {}, formatAspectName(aspect)), cells);
  if (own.opinionCount < MIN_OPINIONS)
    return renderRow(renderNote(`Fewer than ${MIN_OPINIONS} opinions: too few to compare.`));
  const others = site.entities.filter((other) => other !== entity).map((other) => countAspect(other, aspect));
  const shares = Float64Array.from(
    others.filter(({ opinionCount }) => opinionCount >= MIN_OPINIONS),
    ({ share }) => share,
  ).sort();
  if (!shares.length) return renderRow(renderNote(`No other entity has ${MIN_OPINIONS} opinions or more.`));

  const median = (shares[(shares.length - 1) >> 1] + shares[shares.length >> 1]) / 2;
  const bins = Array(25).fill(0);
  for (const share of shares) bins[Math.min(bins.length - 1, Math.floor(share * bins.length))]++;
  const maxBinCount = Math.max(...bins);
  const rank = formatNumber(shares.filter((share) => share > own.share).length + 1);
  return renderRow(
    createElement(
      "div",
      { "aria-hidden": true },
      createElement(
        "div.spread",
        {},
        bins.map((count) => createElement("i", { style: { height: `${count && 6 + (80 * count) / maxBinCount}%` } })),
        createElement("b", { style: { left: `${100 * own.share}%` } }),
      ),
      createElement(
        "div.x-axis",
        {},
        ["0%", "50%", "100%"].map((tick) => createElement("span", {}, tick)),
      ),
    ),
    createElement(
      "div",
      {},
      createElement("strong", {}, `${formatPercent(own.share)} positive`),
      renderNote(
        joinDetails(
          `${shares.includes(own.share) ? "Joint rank" : "Rank"} ${rank} of ${formatNumber(shares.length + 1)}`,
          `others' median ${formatPercent(median)}`,
        ),
      ),
    ),
  );
}

function renderAspectCards(scope, summaries) {
  const aspects = listVisibleAspects();
  if (!aspects.length) return null;
  const maxMentions = Math.max(...aspects.map((aspect) => countAspect(scope.entity, aspect).mentions));
  const findSummary = (aspect) => summaries.find((summary) => summary.aspect === aspect);
  return [
    renderCard(
      "",
      "Aspects",
      null,
      aspects.map((aspect) => renderAspectRow(scope, aspect, findSummary(aspect), maxMentions)),
    ),
    scope.periods && renderAspectTrends(scope, aspects),
    site.entities.length > 1 &&
      renderCard(
        "",
        "Compared with the others",
        `Share of opinions that are positive. The pin is this entity; bars count the others with ${MIN_OPINIONS} opinions or more.`,
        aspects.map((aspect) => renderAspectRank(scope.entity, aspect)),
      ),
  ];
}
