// A passing message, which outlives a change of model.

import { byId, tell } from "./dom.js";

const SHOWN_MS = 8000;

let timer;

export function toast(text, tone = "") {
  byId("outcome").className = `toast ${tone}`;
  tell(byId("outcome"), text);
  clearTimeout(timer);
  timer = setTimeout(() => tell(byId("outcome"), null), SHOWN_MS);
}
