// Each control's gain, actuator and timing, and the derivatives that are not identified.

import { SIGMAS, byId, element, show, showList } from "./dom.js";
import { isOfActuator } from "./log.js";
import { clamp } from "./ranges.js";
import { titleOf } from "./timeline.js";

const GAUGE = 1.5; // the gain at either end of a gauge
const NOMINAL = 0.1; // a gain nearer than this to 1, or to 0, is called that

const place = (gain) => 100 * clamp((gain + GAUGE) / (2 * GAUGE));

function measured({ value, std }, scale, digits) {
  const centre = Number((scale * value).toFixed(digits)).toFixed(digits); // twice, so that none reads −0
  const band = std === null ? "∞" : Math.max(scale * SIGMAS * std, 10 ** -digits).toFixed(digits); // never ± 0
  return `${centre.replace("-", "−")} ± ${band}`;
}

function span(mark, ...gains) {
  const [left, right] = gains.map(place).sort((a, b) => a - b);
  Object.assign(mark.style, { left: `${left}%`, width: `${right - left}%` });
}

function verdict({ gain: { value, std }, available }, failure, identified) {
  if (!available) return [failure ?? "failed", "bad"];
  if (Math.abs(value - 1) <= Math.max(NOMINAL, SIGMAS * std)) return identified ? ["nominal", "good"] : ["unknown", ""];
  if (Math.abs(value) <= NOMINAL) return ["no effect", "bad"];
  return value < 0 ? ["reversed", "bad"] : [value < 1 ? "weaker" : "stronger", "warn"];
}

class ControlRow {
  constructor(name) {
    const [zero, one] = [element("i"), element("i")];
    span(zero, 0, 0);
    span(one, 1, 1);
    [this.bar, this.band] = ["bar-to", "band"].map((className) => element("i", { className }));
    this.gauge = element("span", { ariaHidden: true }, this.bar, zero, one, this.band);
    [this.gain, this.state, this.timing] = ["output", "span", "small"].map((tag) => element(tag));
    this.gain.ariaLive = "off";
    const parts = [element("b", {}, name), this.gauge, this.gain, this.state, this.timing];
    byId("controls").append(element("div", { className: "control" }, ...parts));
  }

  update({ value, std }, timing, [state, tone]) {
    span(this.bar, 0, value);
    span(this.band, value - SIGMAS * (std ?? Infinity), value + SIGMAS * (std ?? Infinity));
    this.gauge.className = `gauge ${tone}`;
    show(this.gain, `${measured({ value, std }, 1, 2)}${state === "unknown" ? " ?" : ""}`);
    show(this.state, state, `badge ${tone}`);
    const times = ["delay", "lag"].filter((key) => timing?.[key]);
    show(this.timing, times.map((key) => `${key} ${measured(timing[key], 1000, 0)} ms`).join(", "));
  }
}

export class Health {
  constructor(spec) {
    const controls = [...spec.inputs.entries()].filter(([, { control }]) => control);
    this.spec = spec;
    this.rows = controls.map(([input, { name }]) => ({ input, name, row: new ControlRow(name) }));
    byId("controls-card").hidden = !controls.length;
  }

  update({ status: { health }, position, derivatives, unidentified, timed }, events) {
    for (const { input, name, row } of this.rows) {
      const failure = events.findLast((event) => event.control === name && isOfActuator(event))?.kind;
      const unknown = unidentified.filter((entry) => entry.input === input).length;
      const identified = position !== null && derivatives.filter(([, by]) => by === input).length > unknown;
      const control = health.controls[name];
      row.update(control.gain, timed && health.timing[name], verdict(control, failure, identified));
    }
    byId("unidentified").dataset.empty = position ? "Every plotted derivative is identified." : "Waiting for samples.";
    showList(byId("unidentified"), this.byCause(unidentified), ([advice, names]) =>
      element("li", {}, element("b", {}, names.join(", ")), ` ${advice}`),
    );
  }

  byCause(unidentified) {
    const groups = new Map();
    for (const { output, input, cause, remedy } of unidentified) {
      const name = `∂${titleOf(this.spec.outputs[output])}/∂${this.spec.inputs[input].name}`;
      const advice = `${cause} ${remedy}`;
      groups.set(advice, [...(groups.get(advice) ?? []), name]);
    }
    return [...groups];
  }
}
