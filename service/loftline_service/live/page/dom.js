// Elements and numbers. Users' names only ever enter the page as text nodes.

export const SIGMAS = 2; // each way, in every band

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Sets the text only if it differs, so that a selection survives and a screen reader stays quiet. */
export function show(target, text, className) {
  if (target.textContent !== text) target.textContent = text;
  if (className !== undefined) target.className = className;
}

/** Shows a message, or hides its place if there is none. */
export function tell(target, text) {
  target.hidden = !text;
  show(target, text ?? "");
}

/** Replaces the children only if `items` differ from the last ones, so that a tap or a selection survives. */
export function showList(target, items, make) {
  const shown = JSON.stringify(items);
  if (target.shown === shown) return;
  target.shown = shown;
  target.replaceChildren(...items.map(make));
}

export function figure(value, digits = 3) {
  if (!Number.isFinite(value)) return value === Infinity ? "∞" : "–";
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(digits));
  const text = size !== 0 && (size < 1e-4 || size >= 1e6) ? rounded.toExponential() : String(rounded);
  return text.replaceAll("-", "−");
}

/** An estimate with its band, to the band's second digit or the value's third, whichever is coarser. */
export function plusMinus(value, std) {
  const band = SIGMAS * std;
  const place = Math.max(Math.floor(Math.log10(band)) - 1, Math.floor(Math.log10(Math.abs(value))) - 2);
  const round = (number) => (Number.isFinite(place) ? Math.round(number / 10 ** place) * 10 ** place : number);
  return `${figure(round(value))} ± ${figure(round(band) || band, round(band) ? 2 : 1)}`;
}

export function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export const dateOf = (unixTime) =>
  new Date(1000 * unixTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const count = (value) => value.toLocaleString("en");

export const withUnit = (text, unit) => (unit ? `${text} ${unit}` : text);
