// The table of all entities, with a column for each aspect.
"use strict";

const HEAT_STEPS = [0.15, 0.3, 0.45, 0.55, 0.7, 0.85];

function renderHeatCell(entity, aspect) {
  const { mentions, positive, negative, opinionCount, share } = countAspect(entity, aspect);
  if (!opinionCount) {
    const title = mentions ? "Mentioned, with no opinion" : "Not mentioned";
    return createElement("td.heat.none", { title, "aria-label": title }, mentions ? "neutral" : "–");
  }
  const step = HEAT_STEPS.filter((edge) => share >= edge).length;
  const button = renderCount(opinionCount, () => selectAspect(createScope(entity), aspect, "positive", "negative"));
  button.prepend(createElement("strong", {}, formatPercent(share)), " of ");
  button.title = `${formatNumber(positive)} positive, ${formatNumber(negative)} negative`;
  return createElement(`td.heat.heat-${step}${opinionCount < MIN_OPINIONS ? ".few" : ""}`, {}, button);
}

/**
 * `renderCell` takes an entity, or null for the totals.
 * `getRank` gives a tier, a value and a tie-break. A lower tier comes first in either order.
 */
function defineColumns() {
  const severeReviews = Int32Array.from(new Set([...site.alerts.values()].flat())).sort();
  const selectSevere = (entity) =>
    selectTopic(createScope(entity), { key: ANY_ALERT_KEY, text: "Severe complaints", reviews: severeReviews });
  const getMeanRating = (entity) => computeMeanRating(createScope(entity).reviews);
  const renderFigure = (content) => createElement("td.figure", {}, content);
  return [
    {
      key: "name",
      title: "Entity",
      renderCell: (entity) => createElement("th", { scope: "row" }, entity ? renderEntityLink(entity) : "All entities"),
    },
    ...listVisibleAspects().map((aspect) => ({
      key: `aspect-${aspect}`,
      title: formatAspectName(aspect),
      renderCell: (entity) => renderHeatCell(entity, aspect),
      getRank: (entity) => {
        const { opinionCount, share } = countAspect(entity, aspect);
        return [opinionCount >= MIN_OPINIONS ? 0 : opinionCount ? 1 : 2, share || 0, opinionCount];
      },
    })),
    {
      key: "reviews",
      title: "Reviews",
      renderCell: (entity) => renderFigure(renderSelectionCount(selectAllReviews(createScope(entity)))),
      getRank: (entity) => [0, countEntityReviews(entity), 0],
    },
    site.ratingValues.length && {
      key: "rating",
      title: "Rating",
      renderCell: (entity) => renderFigure(getMeanRating(entity).toFixed(1).replace("NaN", "–")),
      getRank: (entity) => {
        const meanRating = getMeanRating(entity);
        return [Number.isNaN(meanRating), meanRating || 0, 0];
      },
    },
    site.alerts.size && {
      key: "severe",
      title: "Severe",
      renderCell: (entity) => {
        const selection = selectSevere(entity);
        return createElement(
          "td.figure.alert-counts",
          {},
          selection.reviews.length > 0 && renderSelectionCount(selection),
        );
      },
      getRank: (entity) => [0, selectSevere(entity).reviews.length, 0],
    },
  ].filter(Boolean);
}

function sortEntities({ getRank }, order) {
  const sign = order === "ascending" ? 1 : -1;
  if (!getRank) return site.entities.toSorted((a, b) => sign * compareText(a.label, b.label));
  return site.entities
    .map((entity) => ({ entity, rank: getRank(entity) }))
    .sort(({ rank: a }, { rank: b }) => a[0] - b[0] || sign * (a[1] - b[1]) || b[2] - a[2])
    .map(({ entity }) => entity);
}

function renderEntitiesPage() {
  const columns = defineColumns();
  const requestedColumn = columns.find(({ key }) => key === state.get("sort"));
  const sortColumn = requestedColumn ?? columns.find(({ key }) => key === "reviews");
  const order = requestedColumn && state.get("order") === "ascending" ? "ascending" : "descending";
  const entities = sortEntities(sortColumn, order);
  const headers = columns.map(({ key, title }) => {
    const isSorted = key === sortColumn.key;
    const onclick = () => {
      const isAscending = isSorted ? order === "descending" : key === "name";
      updateState({ sort: key, order: isAscending ? "ascending" : "descending", page: 0 });
      scroller.scrollTop = 0;
      redrawPage();
    };
    const attributes = { scope: "col", class: `${key.split("-")[0]}-heading`, "aria-sort": isSorted ? order : null };
    return createElement("th", attributes, createElement("button", { onclick }, title));
  });
  const renderRow = (entity) =>
    createElement(
      "tr",
      {},
      columns.map(({ renderCell }) => renderCell(entity)),
    );
  const body = createElement("tbody");
  const scroller = createElement(
    "div.card.scroller",
    {},
    createElement(
      "table.heat-map",
      { "aria-label": "Share of positive opinions, by entity and aspect" },
      createElement("thead", {}, createElement("tr", {}, headers), renderRow(null)),
      body,
    ),
  );
  const drawList = () => {
    replaceContent(body, selectPage(entities).map(renderRow));
    scroller.scrollTop = 0;
  };
  const { searchInput, pager, selectPage } = createListControls(50, drawList);
  drawList();

  const ramp = [0, ...HEAT_STEPS].map((_, step) => createElement(`i.heat-${step}`));
  return [
    renderHeading(
      "Entities",
      appendFilters(`Share of opinions that are positive. Cells with fewer than ${MIN_OPINIONS} are outlined.`),
      createElement("span.ramp.note", { "aria-hidden": true }, "0%", createElement("span", {}, ramp), "100%"),
    ),
    createElement("div.tools", {}, searchInput, renderAspectSwitches()),
    scroller,
    pager,
  ];
}
