// The page of one entity.
"use strict";

function describeScope({ entity, periods }) {
  return appendFilters(
    !entity && formatCount(site.entities.length, "entity", "entities"),
    periods && `${formatDate(periods.firstDay)} to ${formatDate(periods.lastDay)}`,
    periods?.outlierCount && `${formatCount(periods.outlierCount, "review")} outside those dates`,
    entity && entity.name !== entity.id && `id ${entity.id}`,
    hiddenAspects.size && `aspects hidden: ${[...hiddenAspects].map(formatAspectName).join(", ")}`,
  );
}

function renderTotals(scope) {
  const meanRating = computeMeanRating(scope.reviews);
  return createElement(
    "div.totals",
    {},
    renderSelectionCount(selectAllReviews(scope), scope.reviews.length === 1 ? "review" : "reviews"),
    !Number.isNaN(meanRating) &&
      createElement(
        "span",
        {},
        createElement("b", {}, meanRating.toFixed(1)),
        " ",
        createElement("small", {}, "mean rating"),
      ),
  );
}

const renderVolumeChart = (scope) =>
  scope.periods && renderPeriodChart("Reviews", selectAllReviews(scope), [["volume", scope.reviews]]);

function renderSummaryCard(scope, summaries) {
  const general = findGeneralSummary(summaries);
  const note = scope.isFiltered
    ? "Written from all reviews. Its numbers follow the filters."
    : "Each number is how many reviews say it. Select one to read them.";
  const emptyMessage = site.has_summaries
    ? "The reviews give nothing to summarize."
    : "Not written yet. Reload this page when the run has finished.";
  return renderCard(
    "summary",
    "Generated summary",
    null,
    general ? [renderSummary(scope, general), renderNote(note)] : renderEmpty(emptyMessage),
  );
}

function renderTargetCard(scope, targets) {
  const renderList = (name, polarity) => {
    const selections = targets
      .filter((target) => target.polarity === polarity)
      .map((target) => selectTopic(scope, target));
    const maxCount = Math.max(...selections.map(({ reviews }) => reviews.length));
    const rows = selections
      .sort((a, b) => b.reviews.length - a.reviews.length)
      .map((selection) =>
        createElement(
          "li",
          {},
          createElement("span.label", {}, selection.title),
          renderBar(selection.reviews.length / maxCount, polarity),
          renderSelectionCount(selection),
        ),
      );
    const list = rows.length ? createElement("ul", {}, rows) : renderNote("None.");
    return createElement("figure.breakdown", { "aria-label": name }, createElement("figcaption", {}, name), list);
  };
  return renderCard(
    "",
    "What reviews name",
    "The things judged most often, as the opinion model reads them.",
    createElement("div.pair", {}, renderList("Most praised", "positive"), renderList("Most criticised", "negative")),
  );
}

/** The parts that the overview and an entity's page share. */
async function renderKeyPointSections(scope, keyPoints) {
  const alerts = selectAlerts(scope);
  return [
    alerts.length > 0 &&
      createElement(
        "aside.alert-strip",
        { "aria-label": "Severe complaint counts" },
        createElement("h2", {}, "Severe complaints"),
        createElement("div.alert-counts", {}, renderAlertCounts(alerts)),
      ),
    createElement("div.tools", {}, createElement("h2", {}, "What reviewers say"), renderAspectSwitches()),
    !scope.entity &&
      scope.isFiltered &&
      renderNote("Only the key points that are most common overall are recounted. An entity's page has all its own."),
    renderKeyPointCards(scope, keyPoints).toSpliced(1, 0, await renderFindingCards(scope, keyPoints)),
  ];
}

async function renderEntityPage(entity) {
  const { keyPoints, summaries, targets } = await loadPage(entity);
  const scope = createScope(entity);
  const heading = renderHeading(
    entity.name,
    describeScope(scope),
    site.entities.length > 1 && renderLink("a.button", { view: "compare", a: entity.id }, "Compare"),
    renderLink("a.button.primary", { view: "brief", entity: entity.id }, "One-page brief"),
  );
  if (!scope.reviews.length) return [heading, renderEmpty("No review passes the filters.")];
  return [
    heading,
    createElement(
      "div.hero",
      {},
      renderSummaryCard(scope, summaries),
      createElement(
        "section.card.figures",
        { "aria-label": "Reviews" },
        renderTotals(scope),
        renderRatingBreakdown(scope) || renderVolumeChart(scope),
      ),
    ),
    await renderKeyPointSections(scope, keyPoints),
    renderAlertCard(scope),
    targets.length > 0 && renderTargetCard(scope, targets),
    renderAspectCards(scope, summaries),
  ];
}
