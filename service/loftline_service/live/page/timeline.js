// Two plots over time for each chosen output: its derivatives, and its measurements against predictions.

import { unpack } from "./api.js";
import { Chart } from "./chart.js";
import { SIGMAS, byId, dateOf, element, figure, plusMinus, show } from "./dom.js";
import { extent, lasting, padded } from "./ranges.js";

const COLOURS = ["#1d5fd1", "#d9730d", "#0b8a5c", "#a23fb5", "#0e9bb5", "#8a6d1d", "#d6457c", "#4b5563"];
const MEASURED = "#aeb7c6";
const PREDICTED = "#172033";
const UNIX_TIMES = [1e9, 4e9]; // s: a `t` in between is taken for a date
const GROWTH = 10; // s or samples: the time axis grows by this much at a time, so that it mostly stands still
const FIRST_SHOWN = 3; // outputs
const KEY = "Dots are the newest version, red lines changes, and blue lines commands.";

export const titleOf = ({ name, differentiate }) => (differentiate ? `${name}′` : name);
const scaleFor = (columns) => padded(...extent(columns.flat().filter(Number.isFinite)));

function axisName(timed, origin) {
  if (!origin) return timed ? "Time (s)" : "Sample";
  const isDate = origin > UNIX_TIMES[0] && origin < UNIX_TIMES[1];
  return `Seconds since t = ${origin}${isDate ? ` (${dateOf(origin)})` : ""}`;
}

class OutputRow {
  constructor(spec, output, derivatives) {
    const { name, unit, differentiate } = spec.outputs[output];
    const pairs = derivatives.map(([of, input], place) => ({ of, input, place })).filter(({ of }) => of === output);
    const order = [...new Set(derivatives.map(([, input]) => input))].sort((a, b) => a - b);
    const colours = pairs.map(({ input }, k) => COLOURS[order.length <= COLOURS.length ? order.indexOf(input) : k]);
    Object.assign(this, { name, output, places: pairs.map(({ place }) => place) });
    this.box = byId("history").appendChild(element("div", { className: "pair" }));
    const title = titleOf(spec.outputs[output]);
    this.slopes = new Chart(
      this.box,
      `Derivatives of ${title}`,
      pairs.map(({ input }, k) => [spec.inputs[input].name, colours[k]]),
      colours.flatMap((stroke) => [
        { width: 0 },
        { width: 0 },
        { stroke, width: 1.25, dash: [5, 4] },
        { stroke, width: 2 },
      ]),
      colours.map((colour, k) => ({ series: [4 * k + 1, 4 * k + 2], fill: `${colour}26` })),
    );
    const letters = Math.max(0, ...pairs.map(({ input }) => spec.inputs[input].name.length));
    this.slopes.caption.style.setProperty("--letters", letters);
    this.fit = new Chart(
      this.box,
      differentiate ? `${title} (per s)` : unit ? `${title} (${unit})` : title,
      [
        ["measured", MEASURED],
        ["predicted", PREDICTED],
      ],
      [
        { stroke: MEASURED, width: 2 },
        { stroke: PREDICTED, width: 1 },
      ],
    );
  }

  update(past, x, entries, when) {
    const marks = entries.filter(({ outputs }) => outputs?.includes(this.name) ?? true);
    const lines = this.places.map((place) => {
      const [slope, std, sure] = [past.slope[place], past.std[place], past.identified[place]];
      return {
        upper: slope.map((value, row) => (value === null ? null : value + SIGMAS * std[row])),
        lower: slope.map((value, row) => (value === null ? null : value - SIGMAS * std[row])),
        dashed: slope.map((value, row) => (sure[row] && sure[row - 1] !== 0 && sure[row + 1] !== 0 ? null : value)),
        solid: slope.map((value, row) => (sure[row] ? value : null)),
        slope,
      };
    });
    // The scale fits zero, the lines, and the bands of what is identified.
    const bounds = lines.flatMap(({ upper, lower, solid }) =>
      [upper, lower].map((edge) => edge.filter((_, row) => solid[row] !== null)),
    );
    const y = scaleFor([[0], ...lines.map(({ slope }) => lasting(slope)), ...bounds]);
    const cut = (edge) => edge.map((value) => (value === null ? null : Math.min(Math.max(value, y[0]), y[1])));
    const describe = (slope, std, sure) => (slope == null ? "–" : `${plusMinus(slope, std)}${sure ? "" : " ?"}`);
    const read = (row) =>
      this.places.map((place) =>
        describe(...["slope", "std", "identified"].map((key) => past[key][place].at(row ?? -1))),
      );
    const columns = lines.flatMap((line) => [cut(line.upper), cut(line.lower), line.dashed, line.solid]);
    const newest = lines.map(({ slope }) => slope.at(-1));
    this.slopes.update([past.t, ...columns], { x, y, marks, when, read, newest });

    const pair = [past.measured[this.output], past.predicted[this.output]];
    const readPair = (row) => pair.map((column) => figure(column.at(row ?? -2))); // the last row has only derivatives
    this.fit.update([past.t, ...pair], { x, y: scaleFor(pair), marks, when, read: readPair, newest: [] });
  }

  close() {
    for (const chart of [this.slopes, this.fit]) chart.plot.destroy();
    this.box.remove();
  }
}

export class Timeline {
  constructor(spec, derivatives) {
    Object.assign(this, { spec, derivatives, rows: [] });
    this.boxes = spec.outputs.map((_, output) => element("input", { type: "checkbox", checked: output < FIRST_SHOWN }));
    byId("outputs").append(...this.boxes.map((box, output) => element("label", {}, box, spec.outputs[output].name)));
    byId("outputs").hidden = spec.outputs.length <= FIRST_SHOWN;
    byId("outputs").addEventListener("change", () => this.layOut());
    byId("span").addEventListener("change", () => this.draw());
    this.layOut();
  }

  layOut() {
    this.close();
    this.rows = this.boxes.flatMap((box, output) =>
      box.checked ? [new OutputRow(this.spec, output, this.derivatives)] : [],
    );
    byId("history").style.setProperty("--rows", Math.max(this.rows.length, 1));
    if (this.history) this.draw();
  }

  update(history, live, log) {
    const shown = JSON.stringify([history.cursor, live.now]);
    if (shown === this.shown) return;
    Object.assign(this, { history, live, log, shown });
    this.draw();
  }

  draw() {
    const { history, live, log } = this;
    const span = live.timed ? Number(byId("span").value) : Infinity;
    const past = history.last(span, log.gaps, live.time, [...unpack(live.now)]);
    const [start = 0, end = 0] = [past.t[0], past.t.at(-1)];
    const x = [start, start + Math.min(span, Math.max(1, Math.ceil((end - start) / GROWTH)) * GROWTH)];
    const when = (t) => (live.timed ? `${t.toFixed(2)} s` : `sample ${Math.round(t)}`);
    byId("span").hidden = !live.timed;
    const caption = `${axisName(live.timed, history.origin)}. ${KEY}`;
    show(byId("time-axis"), history.length ? caption : "No samples have arrived since the service loaded this model.");
    for (const row of this.rows) row.update(past, x, log.marks, when);
  }

  close() {
    for (const row of this.rows) row.close();
  }
}
