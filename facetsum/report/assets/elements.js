// Building blocks of every page. Text only ever enters the page as text nodes, never as markup.
"use strict";

function populateElement(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** An HTML element. The tag may carry classes, as in "p.note". Children that are false, null or "" are left out. */
function createElement(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return populateElement(document.createElement(name), { class: classes.join(" ") || null, ...attributes }, children);
}

function createSvgElement(name, attributes, ...children) {
  return populateElement(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

function replaceContent(node, ...children) {
  node.replaceChildren();
  return populateElement(node, {}, children);
}

const formatNumber = new Intl.NumberFormat("en").format;
const formatCount = (count, singular, plural = `${singular}s`) =>
  `${formatNumber(count)} ${count === 1 ? singular : plural}`;
const formatLabel = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
const formatColumnName = (name) => formatLabel(name.replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (c) => ` ${c.toLowerCase()}`));
const joinDetails = (...parts) => parts.filter(Boolean).join(" · ");
const MILLISECONDS_PER_DAY = 86_400_000;

// A day is a number, counted from 1970-01-01.
function createDayFormatter(options) {
  const { format } = new Intl.DateTimeFormat("en-GB", { month: "short", year: "numeric", timeZone: "UTC", ...options });
  return (day) => format(day * MILLISECONDS_PER_DAY);
}

const formatDate = createDayFormatter({ day: "numeric" });
const formatMonth = createDayFormatter({});
const parseDate = (text) => Date.parse(text) / MILLISECONDS_PER_DAY;
const formatIsoDate = (day) => new Date(day * MILLISECONDS_PER_DAY).toISOString().slice(0, 10);
const formatRating = new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format;
const formatSigned = (value, digits) =>
  value
    .toLocaleString("en", { signDisplay: "exceptZero", minimumFractionDigits: digits, maximumFractionDigits: digits })
    .replace("-", "−");

/** A percentage that reads 0 or 100 only where that is exact. It has a decimal below 2%. */
function formatPercent(share) {
  if (!(share > 0)) return "0%";
  if (share < 0.0195) return share < 0.0005 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
  return `${share < 1 ? Math.min(99, Math.round(share * 100)) : 100}%`;
}

const renderNote = (...children) => createElement("p.note", {}, children);
const renderEmpty = (...children) => createElement("p.empty", {}, children);

function renderHeading(title, note, ...actions) {
  return createElement(
    "header.heading",
    {},
    createElement("div", {}, createElement("h1", { tabindex: -1, dir: "auto" }, title), note && renderNote(note)),
    createElement("div.actions", {}, actions),
  );
}

/** `className` may be empty. */
function renderCard(className, title, note, ...children) {
  return createElement(
    `section.card.${className}`,
    { "aria-label": title },
    createElement("header", {}, createElement("h2", {}, title), note && renderNote(note)),
    children,
  );
}

/** Each of `columns` is a [class name, heading], or false. */
function renderTable(className, label, columns, rows) {
  const headers = columns.filter(Boolean).map(([name, text]) => createElement(`th.${name}`, { scope: "col" }, text));
  return createElement(
    `table.${className}`,
    { "aria-label": label },
    createElement("thead", {}, createElement("tr", {}, headers)),
    createElement("tbody", {}, rows),
  );
}

/** Each of `options` is a [value, text]. */
function renderSelect(label, options, value, onChange) {
  const select = createElement(
    "select",
    { "aria-label": label, onchange: () => onChange(select.value) },
    options.map(([optionValue, text]) => createElement("option", { value: optionValue }, text)),
  );
  select.value = value ?? options[0][0];
  return select;
}

/** Previous and next buttons, which call `showPage` with a page. `update` returns the rows of the requested page. */
function createPager(size, showPage) {
  let page = 0;
  let lastPage = 0;
  const requestPage = (index) => index >= 0 && index <= lastPage && showPage(index);
  const renderButton = (text, offset) =>
    createElement("button.button", { onclick: () => requestPage(page + offset) }, text);
  const [previous, next, status] = [
    renderButton("Previous", -1),
    renderButton("Next", 1),
    createElement("span.note", { role: "status" }),
  ];
  const buttons = createElement("span", {}, previous, next);
  const update = (rows, requestedPage) => {
    lastPage = Math.max(0, Math.ceil(rows.length / size) - 1);
    page = Math.max(0, Math.min(lastPage, Math.trunc(requestedPage) || 0));
    const shown = rows.slice(page * size, (page + 1) * size);
    const range = `${formatNumber(page * size + 1)}–${formatNumber(page * size + shown.length)} of ${formatNumber(rows.length)}`;
    status.textContent = rows.length ? range : "Nothing matches.";
    buttons.hidden = !lastPage;
    previous.setAttribute("aria-disabled", page === 0);
    next.setAttribute("aria-disabled", page === lastPage);
    return shown;
  };
  return { node: createElement("div.pager", {}, status, buttons), update };
}
