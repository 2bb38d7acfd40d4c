// Filters by date, rating and kept column, and scopes: the reviews of one entity, or of all, that pass them.
"use strict";

const MAX_SELECT_OPTIONS = 300; // a column with more values gets a text input
let reviewMask = null; // 1 for each review that passes; null without filters

/** A review with no value fails a filter on that value. */
function applyFilters() {
  const predicates = listFilters().map(([name, value]) => createPredicate(name, value));
  reviewMask = predicates.length ? new Uint8Array(site.reviewCount).fill(1) : null;
  for (const predicate of predicates) {
    for (let review = 0; review < site.reviewCount; review++) reviewMask[review] &= predicate(review);
  }
}

function createPredicate(name, value) {
  if (name.startsWith(ATTRIBUTE_PREFIX)) {
    const column = site.attributes.get(name.slice(ATTRIBUTE_PREFIX.length));
    const code = column?.codesByValue.get(value);
    return column && ((review) => column.codes[review] === code);
  }
  const { dates, ratings } = site;
  const limit = name === "since" || name === "until" ? parseDate(value) : Math.fround(parseFloat(value));
  if (Number.isNaN(limit)) return null;
  return {
    since: (review) => dates[review] >= limit,
    until: (review) => dates[review] <= limit && dates[review] !== NO_DATE,
    min: (review) => ratings[review] >= limit,
    max: (review) => ratings[review] <= limit,
  }[name];
}

/** With `entity` null, the scope has every entity. With `mask` null, it ignores the filters. */
function createScope(entity, mask = reviewMask) {
  const [start, end] = entity ? [entity.start, entity.end] : [0, site.reviewCount];
  const buffer = new Int32Array(end - start);
  let [count, periods] = [0, undefined];
  for (let review = start; review < end; review++) if (!mask || mask[review]) buffer[count++] = review;
  return {
    entity,
    isFiltered: Boolean(mask),
    reviews: buffer.subarray(0, count),
    /** Those of the ascending review indices `sorted` that are in the scope. */
    select(sorted) {
      const reviews = sorted.slice(findLowerBound(sorted, start), findLowerBound(sorted, end));
      return mask ? reviews.filter((review) => mask[review]) : reviews;
    },
    get periods() {
      return periods === undefined ? (periods = createPeriods(this.reviews)) : periods;
    },
  };
}

function describeFilters() {
  const names = { since: "from", until: "to", min: "rating at least", max: "rating at most" };
  return listFilters()
    .map(([name, value]) => `${names[name] ?? name.slice(ATTRIBUTE_PREFIX.length)} ${value}`)
    .join(", ");
}

/** A page states its filters, because the filter bar is not printed. */
const appendFilters = (...details) => joinDetails(...details, reviewMask && `filtered: ${describeFilters()}`);

/** A short decimal that parses to the same 32-bit float, so that a bound includes the reviews with that rating. */
const formatFloat32 = (value) =>
  String([7, 8, 9].map((digits) => Number(value.toPrecision(digits))).find((number) => Math.fround(number) === value));

/** The controls list the values that `entity` has or, with null, those of all entities. */
function renderFilters(entity) {
  const setFilter = (name) => (value) => {
    updateState({ [name]: value, page: 0 });
    updateStatus();
    redrawPage();
  };
  const renderInput = (label, name, type) =>
    createElement("input", {
      type,
      "aria-label": label,
      placeholder: "Any",
      value: state.get(name),
      onchange: (event) => setFilter(name)(event.target.value),
    });
  const renderChoice = (label, name, values) => {
    if (values.length > MAX_SELECT_OPTIONS) return renderInput(label, name, "text");
    const options = [...new Set([...values, state.get(name) || []].flat())].map((value) => [value, value]);
    return renderSelect(label, [["", "Any"], ...options], state.get(name), setFilter(name));
  };
  const renderField = (title, ...controls) =>
    createElement("div.field", {}, createElement("span.field-name", {}, title), controls);

  const ratings = site.ratingValues.map(formatFloat32);
  const fields = [
    site.hasDates &&
      renderField("Date", renderInput("From date", "since", "date"), "to", renderInput("To date", "until", "date")),
    ratings.length > 0 &&
      renderField(
        "Rating",
        renderChoice("Minimum rating", "min", ratings),
        "to",
        renderChoice("Maximum rating", "max", ratings),
      ),
    [...site.attributes].map(([name, { values, codes }]) => {
      const present = [...new Set(codes.subarray(entity?.start, entity?.end))].filter(Boolean);
      const options = present.map((code) => values[code]).sort(compareText);
      return renderField(
        formatColumnName(name),
        renderChoice(formatColumnName(name), ATTRIBUTE_PREFIX + name, options),
      );
    }),
  ]
    .flat()
    .filter(Boolean);
  if (!fields.length) return null;

  const clearFilters = () => {
    for (const control of panel.querySelectorAll("input, select")) control.value = "";
    updateState(Object.fromEntries(listFilters().map(([name]) => [name, null])));
    updateStatus();
    panel.querySelector("input, select").focus();
    redrawPage();
  };
  const clearButton = createElement("button.link", { onclick: clearFilters }, "Clear filters");
  const summary = createElement("summary");
  const updateStatus = () => {
    clearButton.hidden = !listFilters().length;
    summary.textContent = joinDetails("Filters", describeFilters());
  };
  const panel = createElement("div.fields", { role: "group", "aria-label": "Filters" }, fields, clearButton);
  const details = createElement("details", {}, summary, panel);
  details.open = wideScreen.matches;
  updateStatus();
  return details;
}

const wideScreen = matchMedia("(min-width: 721px)"); // there the filters are always open
wideScreen.onchange = () => document.querySelector(".filter-bar details")?.toggleAttribute("open", wideScreen.matches);
