// Elements and numbers. Users' names only ever enter the page as text nodes.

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

export function figure(value, digits = 3) {
  if (!Number.isFinite(value)) return value === Infinity ? "∞" : "–";
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(digits));
  const text = size !== 0 && (size < 1e-4 || size >= 1e6) ? rounded.toExponential() : String(rounded);
  return text.replaceAll("-", "−");
}

export const count = (value) => value.toLocaleString("en");

export const withUnit = (text, unit) => (unit ? `${text} ${unit}` : text);
