// Bars and charts. A chart's columns are buttons that name their numbers and open their reviews.
"use strict";

function renderBar(fraction, className) {
  const style = { width: `${100 * fraction || 0}%` };
  return createElement(
    "span.track",
    { "aria-hidden": true },
    fraction > 0 && createElement(`i.${className}`, { style }),
  );
}

/** The share of each period's reviews that are among `reviews`. */
function renderSparkline(reviews, { countReviews, totals, isSparse }, className) {
  const shares = countReviews(reviews).map((count, period) => count / totals[period] || 0);
  const [maxShare, step] = [findMaxShare(shares, isSparse), 100 / shares.length];
  const bars = shares.map((share, period) => {
    const height = share ? 2 + 22 * Math.min(1, share / maxShare) : 1;
    const box = { x: (period + 0.12) * step, y: 24 - height, width: 0.76 * step, height };
    return createSvgElement("rect", {
      ...box,
      class: `${share ? className : "neutral"}${isSparse[period] ? " sparse" : ""}`,
    });
  });
  const attributes = { class: "sparkline", viewBox: "0 0 100 24", preserveAspectRatio: "none", "aria-hidden": true };
  return createSvgElement("svg", attributes, bars);
}

/** The smallest round number that is at least `value`, and whose half is a whole number. */
function roundAxisMaximum(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  const candidates = [1, 2, 3, 4, 6, 8, 10].map((factor) => factor * magnitude);
  return candidates.find((maximum) => maximum >= value && maximum % 2 === 0);
}

/**
 * Reviews in each period of `scope`. Each of `series` is a [class name, reviews], and they are stacked.
 * `selection` has the reviews of all series. With `isShare`, heights are percentages of the period's reviews.
 */
function renderPeriodChart(name, selection, series, { isShare = false, minMaximum = 0 } = {}) {
  const { unit, names, totals, isSparse, countReviews, getPeriod, outlierCount } = selection.scope.periods;
  const counts = series.map(([, reviews]) => countReviews(reviews));
  const sums = names.map((_, period) => counts.reduce((sum, seriesCounts) => sum + seriesCounts[period], 0));
  const computeHeight = (count, period) => (isShare ? (100 * count) / totals[period] || 0 : count);
  const heights = sums.map(computeHeight);
  const maximum = roundAxisMaximum(isShare ? findMaxShare(heights, isSparse) : Math.max(minMaximum, ...heights));

  const columns = names.map((periodName, period) => {
    if (!sums[period]) return createElement("span.column");
    const parts = series.map(([className], index) => `${formatNumber(counts[index][period])} ${className}`);
    const detail = isShare ? `of ${formatNumber(totals[period])}` : series.length > 1 && parts.join(", ");
    const title = `${periodName}: ${formatCount(sums[period], "review")}${detail ? ` (${detail})` : ""}`;
    const onclick = () => openReviews(narrowSelection(selection, periodName, (review) => getPeriod(review) === period));
    const bars = series.map(([className], index) => {
      const height = `${100 * Math.min(1, computeHeight(counts[index][period], period) / maximum)}%`;
      return createElement(`i.${className}${isShare && isSparse[period] ? ".sparse" : ""}`, { style: { height } });
    });
    return createElement("button.column", { title, "aria-label": title, tabindex: -1, onclick }, bars);
  });
  const buttons = columns.filter((column) => column.matches("button"));
  buttons[0]?.setAttribute("tabindex", 0);
  const onkeydown = ({ key, target }) =>
    buttons[buttons.indexOf(target) + { ArrowLeft: -1, ArrowRight: 1 }[key]]?.focus();

  const renderAxis = (className, labels) =>
    createElement(
      `div.${className}`,
      { "aria-hidden": true },
      labels.map((label) => createElement("span", {}, label)),
    );
  const ticks = [maximum, maximum / 2, 0].map((tick) => formatNumber(tick) + (isShare ? "%" : ""));
  const outliers = outlierCount > 0 && "outlying dates are omitted";
  const faint =
    isShare && isSparse.some((value, period) => value && sums[period]) && "faint: few reviews, may exceed the axis";
  return createElement(
    "figure.chart",
    { "aria-label": name },
    createElement("figcaption", {}, joinDetails(`${name}, by ${unit}`, faint, outliers)),
    renderAxis("y-axis", ticks),
    createElement("div.plot", { onkeydown }, columns),
    renderAxis("x-axis", [names[0], names.at(-1)]),
  );
}

/** Each of `groups` has a `label`, its `count`, a bar's `fraction`, a `detail`, and a `predicate` on review indices. */
function renderBreakdown(name, selection, groups, className) {
  const rows = groups.map(({ label, count, fraction, detail, predicate, isSparse }) =>
    createElement(
      "li",
      {},
      createElement("span.label", { dir: "auto", title: label }, label),
      renderBar(Math.min(1, fraction), isSparse ? `${className}.sparse` : className),
      renderCount(count, () => narrowSelection(selection, label, predicate), detail),
    ),
  );
  return createElement(
    "figure.breakdown",
    { "aria-label": name },
    createElement("figcaption", {}, name),
    createElement("ul", {}, rows),
  );
}

/** How many of `reviews` have each value of `getKey`. */
function countByKey(reviews, getKey) {
  const counts = new Map();
  for (const review of reviews) {
    const key = getKey(review);
    counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  return counts;
}

/** A scale of many values, such as 0 to 100, is divided into bins of equal width, each labelled with its ratings. */
function renderRatingBreakdown(scope) {
  const selection = selectAllReviews(scope);
  const values = site.ratingValues;
  const width = values.length > 6 ? Math.ceil(values.at(-1) / 5) : 0;
  const getBin = (rating) => (width ? Math.ceil(rating / width - 1e-6) : rating);
  const getKey = (review) => getBin(site.ratings[review]);
  const valuesByBin = Map.groupBy(values, getBin);
  const formatBin = (bin) => {
    const [low, high] = [valuesByBin.get(bin)[0], valuesByBin.get(bin).at(-1)].map((rating) => formatRating(rating));
    return low === high ? low : `${low}–${high}`;
  };
  const counts = [...countByKey(selection.reviews, getKey)].filter(([key]) => !Number.isNaN(key));
  const maxCount = Math.max(...counts.map(([, count]) => count));
  const groups = counts
    .sort(([a], [b]) => b - a)
    .map(([key, count]) => ({
      label: width ? formatBin(key) : `${formatBin(key)} ★`,
      count,
      fraction: count / maxCount,
      predicate: (review) => getKey(review) === key,
    }));
  return groups.length > 0 && renderBreakdown("Reviews, by rating", selection, groups, "volume");
}
