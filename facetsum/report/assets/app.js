// Show the page that the URL fragment names, and restore scroll and focus on Back and Forward.
"use strict";

const main = document.querySelector("main");
const FOCUSABLE = "a, button, input, select, summary, h1";
const positionsByEntry = new Map();
let [currentEntry, renderCounter] = [null, 0];

const renderFailure = (error) => createElement("p.empty", { role: "alert" }, error.message);

/** The `view`, and its `entity`: null for all entities, and undefined for an unknown id. */
function getRoute() {
  const onlyEntity = site.entities.length === 1 ? site.entities[0] : null;
  const entity = state.has("entity") ? site.entitiesById.get(state.get("entity")) : onlyEntity;
  const view = state.get("view");
  if (view === "brief") return { view, entity };
  if (entity !== null) return { view: "entity", entity };
  return { view: ["entities", "severe", "compare"].includes(view) ? view : "overview", entity };
}

async function renderPage({ view, entity }) {
  if (!site.entities.length) return renderHeading("No reviews", "There is nothing to report.");
  if (entity === undefined) return renderHeading("No such entity", "It is not in this report.");
  const renderers = {
    overview: renderOverviewPage,
    entities: renderEntitiesPage,
    severe: renderAlertsPage,
    compare: renderComparePage,
    entity: renderEntityPage,
    brief: renderBriefPage,
  };
  return renderers[view](entity);
}

function renderTabs({ view }) {
  const tabs = { overview: "Overview", entities: "Entities", compare: "Compare" };
  if (site.alerts.size) tabs.severe = "Severe complaints";
  return Object.entries(tabs).map(([name, text]) =>
    createElement("a", { href: createFragment({ view: name }), "aria-current": name === view ? "page" : null }, text),
  );
}

function getPosition() {
  const { scrollTop, scrollLeft } = main.querySelector(".scroller") ?? {};
  const focusIndex = [...main.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  return { top: scrollY, focusIndex, scroller: { top: scrollTop, left: scrollLeft } };
}

function restorePosition({ top, focusIndex, scroller }) {
  main.querySelectorAll(FOCUSABLE)[focusIndex]?.focus({ preventScroll: true });
  main.querySelector(".scroller")?.scrollTo(scroller);
  scrollTo(0, top);
}

/** Returns false if a later call has replaced this one while its data loaded. */
async function drawPage() {
  const [route, renderId] = [getRoute(), ++renderCounter];
  main.setAttribute("aria-busy", true);
  applyFilters();
  const content = await renderPage(route).catch(renderFailure);
  if (renderId !== renderCounter) return false;
  replaceContent(main, content).setAttribute("aria-busy", false);
  replaceContent(document.querySelector("nav"), site.entities.length > 1 && renderTabs(route));
  document.querySelector(".brand").href = createFragment({ view: "overview" });
  document.title = joinDetails(main.querySelector("h1")?.textContent, site.title);
  return true;
}

/** Draw the current page again after a change of `state`. */
async function redrawPage() {
  const position = getPosition();
  if (await drawPage()) restorePosition(position);
}

async function navigate() {
  const isFirstPage = currentEntry === null;
  dialog.close();
  if (!isFirstPage) positionsByEntry.set(currentEntry, getPosition());
  currentEntry = history.state?.entry ?? Math.random();
  history.replaceState({ entry: currentEntry }, "");
  state = new URLSearchParams(location.hash.slice(1));
  const filterBar = replaceContent(document.querySelector(".filter-bar"), renderFilters(getRoute().entity));
  filterBar.hidden = !filterBar.firstChild;
  if (!(await drawPage()) || isFirstPage) return;
  main.querySelector("h1")?.focus({ preventScroll: true });
  restorePosition(positionsByEntry.get(currentEntry) ?? { top: 0 });
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || dialog.open || event.target.matches("input, select") || !(site.entities?.length > 1)) return;
  event.preventDefault();
  if (main.querySelector("input")) return main.querySelector("input").focus();
  history.pushState(null, "", createFragment({ view: "entities" }));
  navigate().then(() => main.querySelector("input").focus());
});

history.scrollRestoration = "manual";
loadSite()
  .then(() => {
    addEventListener("hashchange", navigate);
    return navigate();
  })
  .catch((error) => replaceContent(main, renderFailure(error)));
