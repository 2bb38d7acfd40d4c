// Two entities side by side.
"use strict";

const MAX_SUGGESTIONS = 6;
const COMPARISON_ROW_COUNT = 8;

/** `parameter` names the side in the fragment. */
function renderEntityPicker(parameter, label, excluded) {
  const candidates = sortByReviewCount(site.entities).filter((entity) => entity !== excluded);
  const list = createElement("ul.suggestions");
  const drawSuggestions = () => {
    const items = searchEntities(candidates, input.value)
      .slice(0, MAX_SUGGESTIONS)
      .map((entity) => {
        const parameters = {
          view: "compare",
          a: state.get("a") ?? "",
          b: state.get("b") ?? "",
          [parameter]: entity.id,
        };
        return createElement("li", {}, renderLink("a", parameters, entity.label));
      });
    replaceContent(list, items.length ? items : createElement("li.note", {}, "Nothing matches."));
  };
  const input = createElement("input", {
    type: "search",
    placeholder: "Search by name or id",
    "aria-label": label,
    oninput: drawSuggestions,
  });
  drawSuggestions();
  return renderCard("picker", label, null, input, list);
}

/** Rows with a topic, or undefined, for each entity. `leader` is the index of the side that is higher beyond chance. */
async function loadComparison(entities, pages) {
  const ids = entities.map(({ id }) => id);
  const stored = site.comparisons.find(({ first, second }) => ids.includes(first) && ids.includes(second));
  if (!stored) {
    const byKey = pages.map(({ keyPoints }) => new Map(keyPoints.map((point) => [point.key, point])));
    const points = new Map([...byKey[1], ...byKey[0]]).values();
    const rows = [...points].map((point) => ({ ...point, topics: byKey.map((map) => map.get(point.key)) }));
    return { rows, isTested: false };
  }
  const storedIds = [stored.first, stored.second];
  const rows = (await loadCachedChunk(stored.file)).rows.map((row) => {
    const topics = entities.map(({ id, start }) => {
      const spans = row.sides[storedIds.indexOf(id)].map(([review, ...span]) => [start + review, [span]]);
      return { ...row, key: "comparison", reviews: spans.map(([review]) => review), spansByReview: new Map(spans) };
    });
    return { ...row, topics, leader: ids.indexOf(stored[row.relation]) };
  });
  return { rows, isTested: true };
}

function renderComparisonCard(scopes, allRows, kind) {
  const ranked = allRows
    .filter((row) => row.kind === kind)
    .map((row) => {
      const selections = row.topics.map((topic, side) => topic && selectTopic(scopes[side], topic));
      const shares = selections.map((selection) => selection?.reviews.length / selection?.scope.reviews.length || 0);
      return { ...row, selections, shares, isDifferent: row.leader >= 0 && !scopes[0].isFiltered };
    })
    .filter(({ shares }) => shares[0] || shares[1])
    .sort(
      (a, b) =>
        a.is_verdict - b.is_verdict || b.isDifferent - a.isDifferent || Math.max(...b.shares) - Math.max(...a.shares),
    );
  if (!ranked.length) return null;
  const rowCount = getRowCount(kind, COMPARISON_ROW_COUNT);
  const shown = ranked.slice(0, rowCount);
  const maxShare = Math.max(...shown.flatMap(({ shares }) => shares));
  const rows = shown.map(({ text, selections, shares, leader, isDifferent }) =>
    createElement(
      "tr",
      {},
      createElement(
        "th",
        { scope: "row", dir: "auto" },
        text,
        isDifferent && createElement("span.tags", {}, createElement("span.tag.favourable", {}, "Beyond chance")),
      ),
      selections.map((selection, side) =>
        createElement(
          `td.support${isDifferent && leader === side ? ".leader" : ""}`,
          {},
          selection
            ? createElement(
                "div",
                {},
                renderBar(shares[side] / maxShare, kind),
                renderSelectionCount(selection, formatShare(selection)),
              )
            : createElement("span.note", {}, "not a key point here"),
        ),
      ),
    ),
  );
  const columns = [["text", "Key point"], ...scopes.map(({ entity }) => ["support", entity.label])];
  return renderCard(
    `kind-${kind}`,
    KIND_TITLES[kind],
    null,
    renderTable("comparison", KIND_TITLES[kind], columns, rows),
    ranked.length > rowCount && renderMoreButton(kind, rowCount),
  );
}

function renderComparedEntity(scope, page, changeLink) {
  const general = findGeneralSummary(page.summaries);
  return createElement(
    "section.card.compared",
    { "aria-label": scope.entity.label },
    createElement("header", {}, createElement("h2", {}, renderEntityLink(scope.entity)), changeLink),
    renderTotals(scope),
    general && renderSummary(scope, general),
    createElement("div.alert-counts", {}, renderAlertCounts(selectAlerts(scope))),
  );
}

function renderAspectComparison(entities) {
  const rows = site.aspects.map((_, aspect) =>
    createElement(
      "tr",
      {},
      createElement("th", { scope: "row" }, formatAspectName(aspect)),
      entities.map((entity) => renderHeatCell(entity, aspect)),
    ),
  );
  const columns = [["text", "Aspect"], ...entities.map(({ label }) => ["support", label])];
  return renderCard(
    "",
    "Aspects",
    "Share of opinions that are positive.",
    renderTable("comparison", "Aspects", columns, rows),
  );
}

async function renderComparePage() {
  const sides = { a: "First entity", b: "Second entity" };
  const entities = Object.keys(sides).map((parameter) => site.entitiesById.get(state.get(parameter)));
  if (entities[0] === entities[1]) entities[1] = undefined;
  const pages = await Promise.all(entities.map((entity) => entity && loadPage(entity)));
  const scopes = entities.map((entity) => entity && createScope(entity));
  const cards = Object.entries(sides).map(([parameter, label], side) => {
    if (!entities[side]) return renderEntityPicker(parameter, label, entities[1 - side]);
    const parameters = { view: "compare", a: entities[0]?.id ?? "", b: entities[1]?.id ?? "", [parameter]: "" };
    return renderComparedEntity(scopes[side], pages[side], renderLink("a.link", parameters, "Change"));
  });
  const pair = createElement("div.pair", {}, cards);
  if (entities.includes(undefined)) return [renderHeading("Compare", "Choose two entities."), pair];

  const { rows, isTested } = await loadComparison(entities, pages);
  const note =
    isTested && !scopes[0].isFiltered
      ? "Reviews that make each claim, and their share. Differences that are not marked may be chance."
      : "Reviews that make each claim, and their share. These differences are not tested: “facetsum compare” does that.";
  return [
    renderHeading("Compare", appendFilters(note)),
    pair,
    ["complaint", "praise", "request"].map((kind) => renderComparisonCard(scopes, rows, kind)),
    renderAspectComparison(entities),
  ];
}
