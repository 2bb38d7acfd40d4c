// The page of all entities together.
"use strict";

const LISTED_ENTITY_COUNT = 6;

function countEntityReviews({ start, end }) {
  return reviewMask ? reviewMask.subarray(start, end).reduce((sum, value) => sum + value, 0) : end - start;
}

/** By descending count of the reviews that pass the filters. */
function sortByReviewCount(entities) {
  return entities
    .map((entity) => [entity, countEntityReviews(entity)])
    .sort((a, b) => b[1] - a[1])
    .map(([entity]) => entity);
}

function renderLargestEntities() {
  const rows = sortByReviewCount(site.entities)
    .slice(0, LISTED_ENTITY_COUNT)
    .map((entity) => {
      const scope = createScope(entity);
      const meanRating = computeMeanRating(scope.reviews);
      return createElement(
        "li",
        {},
        renderEntityLink(entity),
        !Number.isNaN(meanRating) && createElement("span.note", {}, `${meanRating.toFixed(1)} ★`),
        renderSelectionCount(selectAllReviews(scope)),
      );
    });
  const link = renderLink("a.link", { view: "entities" }, "All entities →");
  return renderCard("largest", "Most reviewed", link, createElement("ul", {}, rows));
}

async function renderOverviewPage() {
  const scope = createScope(null);
  const briefLink = renderLink("a.button.primary", { view: "brief" }, "One-page brief");
  const heading = renderHeading("Overview", describeScope(scope), briefLink);
  if (!scope.reviews.length) return [heading, renderEmpty("No review passes the filters.")];
  return [
    heading,
    createElement(
      "div.hero",
      {},
      createElement(
        "section.card.figures",
        { "aria-label": "Reviews" },
        renderTotals(scope),
        createElement("div.pair", {}, renderRatingBreakdown(scope), renderVolumeChart(scope)),
      ),
      renderLargestEntities(),
    ),
    await renderKeyPointSections(scope, site.keyPoints),
  ];
}
