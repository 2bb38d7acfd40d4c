// What the page shows is in the URL fragment, so that bookmarks, reload and Back return to it.
"use strict";

const ATTRIBUTE_PREFIX = "column.";
const isFilterName = (name) => ["since", "until", "min", "max"].includes(name) || name.startsWith(ATTRIBUTE_PREFIX);
let state = new URLSearchParams();

/** Change the fragment without a new history entry. A falsy value removes its parameter. */
function updateState(changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) state.set(name, value);
    else state.delete(name);
  }
  history.replaceState(history.state, "", `#${state.size ? state : "view=overview"}`);
}

/** A parameter that is empty, cannot be parsed or names an unknown column is not a filter. */
const listFilters = () =>
  [...state].filter(([name, value]) => isFilterName(name) && value && createPredicate(name, value));

/** A link to another page, with the current filters. */
const createFragment = (parameters) => `#${new URLSearchParams([...Object.entries(parameters), ...listFilters()])}`;
const renderLink = (tag, parameters, ...children) => createElement(tag, { href: createFragment(parameters) }, children);
const renderEntityLink = (entity) => renderLink("a", { entity: entity.id }, entity.label);

const ADDITIONAL_ROW_COUNT = 20;
const getRowCount = (listName, initialCount) => Math.max(Number(state.get(listName)) || 0, initialCount);

function renderMoreButton(listName, rowCount) {
  const onclick = () => {
    updateState({ [listName]: rowCount + ADDITIONAL_ROW_COUNT });
    redrawPage();
  };
  return createElement("button.link.more", { onclick }, "Show more");
}

/** A list's search input and pager. `selectPage` returns the entities to show. */
function createListControls(pageSize, drawList) {
  const updateList = (changes) => {
    updateState({ page: 0, ...changes });
    drawList();
  };
  const searchInput = createElement("input", {
    type: "search",
    placeholder: "Search by name or id",
    "aria-label": "Search entities",
    value: state.get("q"),
    oninput: () => updateList({ q: searchInput.value }),
  });
  const pager = createPager(pageSize, (page) => {
    updateList({ page });
    searchInput.scrollIntoView();
  });
  const selectPage = (entities) => pager.update(searchEntities(entities, state.get("q") ?? ""), state.get("page"));
  return { searchInput, pager: pager.node, updateList, selectPage };
}
