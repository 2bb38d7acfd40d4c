// Severe complaints: on the page of an entity or of all, and on a page of their own.
"use strict";

const ALERT_NOTE = "Reviewers' own claims, shown however rare they are.";
const EXCERPT_CONTEXT_LENGTH = 70; // characters on each side of the span

/** A selection for each kind that `scope` has, the largest first. */
function selectAlerts(scope) {
  return [...site.alerts]
    .map(([kind, reviews]) =>
      selectTopic(scope, { key: ANY_ALERT_KEY + kind, text: formatLabel(kind), kind: "complaint", reviews }),
    )
    .filter(({ reviews }) => reviews.length)
    .sort((a, b) => b.reviews.length - a.reviews.length);
}

const renderAlertCounts = (selections) =>
  selections.map((selection) => renderSelectionCount(selection, selection.title));

/** The first span of the lowest-rated review, with some context. It is filled in once that review is loaded. */
function renderExcerpt({ reviews, key }) {
  const excerpt = createElement("blockquote.excerpt", { dir: "auto" });
  const fillExcerpt = ({ title, text, spans }) => {
    const [characters, offset] = spans[0][0] < title.length ? [title, 0] : [text, title.length];
    const [spanStart, spanEnd] = spans[0].map((position) => position - offset);
    const start = characters.lastIndexOf(" ", Math.max(0, spanStart - EXCERPT_CONTEXT_LENGTH)) + 1;
    const end = characters.indexOf(" ", spanEnd + EXCERPT_CONTEXT_LENGTH);
    const first = Math.min(start, spanStart);
    const marked = renderMarkedText(characters.slice(first, end < 0 ? undefined : end), spans, offset + first);
    replaceContent(excerpt, first > 0 && "… ", marked, end >= 0 && " …");
  };
  loadReview(sortReviews(reviews, "Lowest rating first")[0], { key }).then(fillExcerpt, (error) =>
    replaceContent(excerpt, error.message),
  );
  return excerpt;
}

function renderAlertRows(selections) {
  return selections.map((selection) =>
    createElement("div.alert-row", {}, renderAlertCounts([selection]), renderExcerpt(selection)),
  );
}

function renderAlertCard(scope) {
  const selections = selectAlerts(scope);
  return selections.length > 0 && renderCard("severe", "Severe complaints", ALERT_NOTE, renderAlertRows(selections));
}

function renderAlertsPage() {
  const list = createElement("div.stacked");
  const { searchInput, pager, updateList, selectPage } = createListControls(20, drawList);
  const selections = selectAlerts(createScope(null));
  const isSelectedKind = ({ key }) => !site.alerts.has(state.get("kind")) || key === ANY_ALERT_KEY + state.get("kind");

  function drawList() {
    const reviews = new Set(selections.filter(isSelectedKind).flatMap((selection) => selection.reviews));
    const entities = [...countByKey(reviews, findEntity)].sort((a, b) => b[1] - a[1]).map(([entity]) => entity);
    const cards = selectPage(entities).map((entity) =>
      createElement(
        "article.card",
        {},
        createElement("header", {}, createElement("h2", {}, renderEntityLink(entity))),
        renderAlertRows(selectAlerts(createScope(entity)).filter(isSelectedKind)),
      ),
    );
    replaceContent(list, cards);
  }
  drawList();
  const options = [["", "Every kind"], ...[...site.alerts.keys()].sort().map((kind) => [kind, formatLabel(kind)])];
  const counts = createElement("div.alert-counts", {}, renderAlertCounts(selections));
  return [
    renderHeading("Severe complaints", appendFilters(ALERT_NOTE), counts),
    createElement(
      "div.tools",
      {},
      searchInput,
      renderSelect("Kind of complaint", options, state.get("kind"), (kind) => updateList({ kind })),
    ),
    list,
    pager,
  ];
}
