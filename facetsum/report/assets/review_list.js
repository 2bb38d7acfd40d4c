// Numbers that open their reviews, and the dialog that lists those in full.
// A selection has a `title`, its `scope`, its `reviews`, and the `key` of the topic whose spans are marked.
// A key point of the overview may stand for several `keys`.
"use strict";

const REVIEWS_PER_PAGE = 20;
const MAX_BREAKDOWN_ROWS = 6;
const dialog = document.querySelector("dialog");

/** `topic` is a key point, statement, target or kind of severe complaint. */
function selectTopic(scope, topic) {
  const { key, keys = [key], text, kind, effect, spansByReview } = topic;
  return { title: text, scope, key, keys, kind, effect, spansByReview, reviews: scope.select(topic.reviews) };
}

const selectAllReviews = (scope) => ({ title: "All reviews", scope, reviews: scope.reviews });

function narrowSelection(parent, label, predicate) {
  return { ...parent, parent, label: joinDetails(parent.label, label), reviews: parent.reviews.filter(predicate) };
}

/** A number that opens the result of `getSelection`, which is called only then. */
function renderCount(count, getSelection, detail) {
  const children = [
    createElement("b.number", {}, formatNumber(count)),
    detail && [" ", createElement("small", {}, detail)],
  ];
  if (!count) return createElement("span.count", {}, children);
  const attributes = { title: `Read ${formatCount(count, "review")}`, onclick: () => openReviews(getSelection()) };
  return createElement("button.count", { ...attributes, "aria-haspopup": "dialog" }, children);
}

const renderSelectionCount = (selection, detail) => renderCount(selection.reviews.length, () => selection, detail);
const formatShare = ({ reviews, scope }) => formatPercent(reviews.length / scope.reviews.length);

/** `characters` start at `offset` of the review, in which `spans` are ascending [start, end] pairs. */
function renderMarkedText(characters, spans, offset) {
  const nodes = [];
  let position = 0;
  for (const span of spans) {
    const [start, end] = [Math.max(position, span[0] - offset), Math.min(characters.length, span[1] - offset)];
    if (start >= end) continue;
    nodes.push(characters.slice(position, start).join(""));
    nodes.push(createElement("mark", {}, characters.slice(start, end).join("")));
    position = end;
  }
  return [nodes, characters.slice(position).join("")];
}

function renderReviewDetails(review) {
  const [rating, day] = [site.ratings[review], site.dates[review]];
  return [
    !Number.isNaN(rating) && createElement("span.rating", {}, `${formatRating(rating)} ★`),
    day !== NO_DATE && createElement("time", { datetime: formatIsoDate(day) }, formatDate(day)),
  ];
}

function renderReview({ review, id, title, text, spans }, scope) {
  const attributes = [...site.attributes]
    .filter(([, { codes }]) => codes[review])
    .map(([name, { values, codes }]) =>
      createElement("span", {}, `${formatColumnName(name)}: ${values[codes[review]]}`),
    );
  return createElement(
    "article.review",
    {},
    createElement(
      "header",
      {},
      renderReviewDetails(review),
      !scope.entity && renderEntityLink(findEntity(review)),
      attributes,
      createElement("span.review-id", { title: `Review ${id}` }, id),
    ),
    title.length > 0 && createElement("h3", { dir: "auto" }, renderMarkedText(title, spans, 0)),
    createElement("blockquote", { dir: "auto" }, renderMarkedText(text, spans, title.length)),
  );
}

// Each order has a sort key for a review index. Reviews whose key is NaN come last.
const getDay = (review) => (site.dates[review] === NO_DATE ? NaN : site.dates[review]);
const REVIEW_ORDERS = new Map([
  ["Newest first", (review) => -getDay(review)],
  ["Oldest first", getDay],
  ["Lowest rating first", (review) => site.ratings[review]],
  ["Highest rating first", (review) => -site.ratings[review]],
]);

/** Keys have few distinct values, so a bucket sort is linear in the reviews. */
function sortReviews(reviews, order) {
  const buckets = [...Map.groupBy(reviews, REVIEW_ORDERS.get(order))];
  return buckets.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || a - b).flatMap(([, bucket]) => bucket);
}

/** The values of `getKey` that the selection has most, each with its share of the scope's reviews with that value. */
function renderShareBreakdown(name, selection, getKey, getLabel, getTotal) {
  const counts = [...countByKey(selection.reviews, getKey)].filter(([key]) => key).sort((a, b) => b[1] - a[1]);
  const groups = counts.slice(0, MAX_BREAKDOWN_ROWS).map(([key, count]) => {
    const total = getTotal(key);
    const detail = `${formatPercent(count / total)} of ${formatNumber(total)}`;
    return { label: getLabel(key), count, total, detail, predicate: (review) => getKey(review) === key };
  });
  const shares = groups.map(({ count, total }) => count / total);
  const isSparse = markSparseGroups(groups.map(({ total }) => total));
  groups.forEach((group, index) =>
    Object.assign(group, { fraction: shares[index] / findMaxShare(shares, isSparse), isSparse: isSparse[index] }),
  );
  const caption = joinDetails(`By ${name}`, counts.length > groups.length && `the ${groups.length} with most matches`);
  return groups.length > 0 && renderBreakdown(caption, selection, groups, selection.kind ?? "volume");
}

function renderSelectionCharts(selection) {
  const { scope, reviews, kind } = selection;
  if (selection.parent || !selection.key) return null;
  const countReviews = (entity) => createScope(entity, scope.isFiltered ? reviewMask : null).reviews.length;
  return createElement(
    "div.selection-charts",
    {},
    scope.periods && renderPeriodChart("Share of reviews", selection, [[kind ?? "volume", reviews]], { isShare: true }),
    !scope.entity && renderShareBreakdown("entity", selection, findEntity, ({ label }) => label, countReviews),
    [...site.attributes].map(([name, { values, codes }]) => {
      const getCode = (review) => codes[review];
      const totals = countByKey(scope.reviews, getCode);
      return renderShareBreakdown(
        formatColumnName(name).toLowerCase(),
        selection,
        getCode,
        (code) => values[code],
        (code) => totals.get(code),
      );
    }),
  );
}

function renderReviewList(selection) {
  const { reviews, scope } = selection;
  const list = createElement("div.reviews");
  const orders = [...REVIEW_ORDERS.keys()].filter((name) =>
    name.includes("rating") ? site.ratingValues.length : site.hasDates,
  );
  let [sorted, latestPage] = [orders.length ? sortReviews(reviews, orders[0]) : [...reviews], null];

  async function showPage(pageIndex) {
    const page = (latestPage = pager.update(sorted, pageIndex));
    list.setAttribute("aria-busy", true);
    const content = await Promise.all(page.map((review) => loadReview(review, selection))).then(
      (loaded) => loaded.map((review) => renderReview(review, scope)),
      renderFailure,
    );
    if (page !== latestPage) return;
    replaceContent(list, content).setAttribute("aria-busy", false);
    if (list.getBoundingClientRect().top < 0) list.parentNode.scrollIntoView();
  }
  const pager = createPager(REVIEWS_PER_PAGE, showPage);
  const changeOrder = (order) => {
    sorted = sortReviews(reviews, order);
    showPage(0);
  };
  const options = orders.map((name) => [name, name]);
  showPage(0);
  return createElement(
    "div.review-list",
    {},
    createElement(
      "div.list-tools",
      {},
      options.length > 0 && renderSelect("Order", options, null, changeOrder),
      pager.node,
    ),
    list,
  );
}

function openReviews(selection) {
  const { title, label, scope, reviews, parent, effect } = selection;
  const meanRating = computeMeanRating(reviews);
  const details = joinDetails(
    label,
    !parent && selection.key && `${formatShare(selection)} of ${formatNumber(scope.reviews.length)}`,
    !Number.isNaN(meanRating) && `mean rating ${meanRating.toFixed(1)}`,
  );
  const context = joinDetails(scope.entity?.label ?? "All entities", scope.isFiltered && describeFilters());
  const heading = createElement("h2", { id: "dialog-title", tabindex: -1, dir: "auto" }, title);
  replaceContent(
    dialog,
    createElement(
      "div.dialog-body",
      {},
      createElement(
        "header.dialog-heading",
        {},
        createElement("p.eyebrow", {}, context),
        heading,
        createElement("button.close", { "aria-label": "Close", onclick: () => dialog.close() }, "×"),
        createElement(
          "p.total",
          {},
          createElement("strong", {}, formatCount(reviews.length, "review")),
          details && ` · ${details}`,
        ),
        !parent && effect && renderNote(describeEffect(effect)),
        parent && createElement("button.link", { onclick: () => openReviews(parent) }, `← Without “${label}”`),
      ),
      renderSelectionCharts(selection),
      renderReviewList(selection),
    ),
  );
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  heading.focus();
}
