// A brief of one entity, or of all, that prints on one page.
"use strict";

const BRIEF_ROW_COUNTS = { complaint: 5, praise: 4, request: 2 };
const BRIEF_FINDING_COUNT = 3;

async function renderBriefPage(entity) {
  const { keyPoints, summaries } = entity ? await loadPage(entity) : { keyPoints: site.keyPoints, summaries: [] };
  const scope = createScope(entity);
  const general = findGeneralSummary(summaries);
  const [ranked, alerts] = [rankKeyPoints(scope, keyPoints), selectAlerts(scope)];
  const pointLists = Object.entries(BRIEF_ROW_COUNTS)
    .map(([kind, rowCount]) => ranked.filter((point) => point.kind === kind).slice(0, rowCount))
    .filter((points) => points.length);
  const tables = pointLists.map((points) => {
    const { kind } = points[0];
    const table = renderKeyPointTable(scope, points, kind, findMaxCount(pointLists.flat()));
    return renderCard(`kind-${kind}`, KIND_TITLES[kind], null, table);
  });
  return [
    createElement(
      "div.tools.screen-only",
      {},
      renderLink("a.link", entity ? { entity: entity.id } : { view: "overview" }, "← Full report"),
      createElement("button.button.primary", { onclick: () => print() }, "Print"),
    ),
    createElement(
      "article.brief",
      {},
      createElement("p.eyebrow", {}, joinDetails("Review brief", document.querySelector(".built").textContent)),
      renderHeading(entity?.name ?? site.title, describeScope(scope), renderTotals(scope)),
      general && createElement("section", { "aria-label": "Generated summary" }, renderSummary(scope, general)),
      alerts.length > 0 &&
        createElement("div.alert-counts", {}, createElement("h2", {}, "Severe complaints"), renderAlertCounts(alerts)),
      tables,
      await renderFindingCards(scope, keyPoints, BRIEF_FINDING_COUNT),
    ),
  ];
}
