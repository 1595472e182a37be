// The list of models, with a search by any part of a name.

import { byId, element, show, showList } from "./dom.js";

const [dialog, search, list] = ["models-dialog", "search", "models"].map(byId);

let known = { names: [], chosen: "" };

export function showModels(names, chosen) {
  known = { names, chosen };
  byId("choose").hidden = !names.length;
  show(byId("choose"), `Models (${names.length})`);
  showMatches();
}

function showMatches() {
  const words = search.value.toLowerCase().split(/\s+/);
  const matches = known.names.filter((name) => words.every((word) => name.toLowerCase().includes(word)));
  showList(
    list,
    matches.map((name) => [name, name === known.chosen ? "page" : null]),
    ([name, ariaCurrent]) => element("a", { href: `#${name}`, ariaCurrent }, name),
  );
}

byId("choose").addEventListener("click", () => {
  search.value = "";
  showMatches();
  dialog.showModal();
});
search.addEventListener("input", showMatches);
dialog.addEventListener("submit", () => list.firstChild?.click());
list.addEventListener("click", ({ target }) => target.href && dialog.close());
byId("models-close").addEventListener("click", () => dialog.close());
