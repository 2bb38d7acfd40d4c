// Divide a scope's dates into the periods of its charts.
"use strict";

const [MIN_PERIODS, MAX_PERIODS] = [8, 24];
const MIN_REVIEWS_PER_PERIOD = 8; // on average, unless that gives fewer than MIN_PERIODS
const MIN_RELIABLE_TOTAL = 20;

function getMonthIndex(day) {
  const date = new Date(day * MILLISECONDS_PER_DAY);
  return date.getUTCFullYear() * 12 + date.getUTCMonth();
}

// Finest first. `getIndex` maps a day to a consecutive period index, and `format` names that.
const PERIOD_UNITS = [
  { name: "day", getIndex: (day) => day, format: (day) => formatDate(day) },
  { name: "week", getIndex: (day) => Math.floor((day + 3) / 7), format: (week) => formatDate(week * 7 - 3) },
  {
    name: "month",
    getIndex: getMonthIndex,
    format: (month) => formatMonth(new Date(0).setUTCFullYear(0, month) / MILLISECONDS_PER_DAY),
  },
  {
    name: "quarter",
    getIndex: (day) => Math.floor(getMonthIndex(day) / 3),
    format: (quarter) => `Q${(quarter % 4) + 1} ${Math.floor(quarter / 4)}`,
  },
  { name: "year", getIndex: (day) => Math.floor(getMonthIndex(day) / 12), format: String },
];

/** The first and last of the ascending `days`, without outliers such as a placeholder of 1970. */
function findDateRange(days) {
  const trimmedCount = days.length < 4 ? 0 : Math.ceil(days.length / 10);
  const [low, high] = [days[trimmedCount], days[days.length - 1 - trimmedCount]];
  const margin = Math.max(high - low, 366);
  return [days[findLowerBound(days, low - margin)], days[findLowerBound(days, high + margin + 1) - 1]];
}

/** Whether each group has so few reviews, beside the others, that its share is mostly noise. Never true for all. */
function markSparseGroups(totals) {
  const minTotal = Math.min(MIN_RELIABLE_TOTAL, Math.max(...totals) / 4);
  return totals.map((total) => total < minTotal);
}

/** The largest share of a group that is not sparse, so that one review in two does not flatten a chart. */
const findMaxShare = (shares, isSparse) =>
  Math.max(0, ...shares.filter((_, group) => !isSparse[group])) || Math.max(...shares);

/** Null unless the reviews have more than one date. */
function createPeriods(reviews) {
  const { dates } = site;
  const days = reviews
    .map((review) => dates[review])
    .filter((day) => day !== NO_DATE)
    .sort();
  const [firstDay, lastDay] = findDateRange(days);
  if (!(firstDay < lastDay)) return null;
  const maxCount = Math.max(MIN_PERIODS, Math.min(MAX_PERIODS, days.length / MIN_REVIEWS_PER_PERIOD));
  const unit =
    PERIOD_UNITS.find(({ getIndex }) => getIndex(lastDay) - getIndex(firstDay) < maxCount) ?? PERIOD_UNITS.at(-1);
  const firstIndex = unit.getIndex(firstDay);
  const periodByDay = Int16Array.from(
    { length: lastDay - firstDay + 1 },
    (_, offset) => unit.getIndex(firstDay + offset) - firstIndex,
  );
  const names = Array.from({ length: periodByDay.at(-1) + 1 }, (_, period) => unit.format(firstIndex + period));
  const getPeriod = (review) => (dates[review] < firstDay ? -1 : (periodByDay[dates[review] - firstDay] ?? -1));
  const countReviews = (selected) => {
    const counts = names.map(() => 0);
    for (const review of selected) {
      const period = getPeriod(review);
      if (period >= 0) counts[period]++;
    }
    return counts;
  };
  const totals = countReviews(reviews);
  const outlierCount = days.length - totals.reduce((sum, count) => sum + count);
  const isSparse = markSparseGroups(totals);
  return { unit: unit.name, firstDay, lastDay, names, totals, isSparse, outlierCount, getPeriod, countReviews };
}
