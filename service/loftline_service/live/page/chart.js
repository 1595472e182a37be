// A plot over time, with changes and commands marked on it.

import { element, show } from "./dom.js";
import { axis, fitting, plotIn } from "./plots.js";

const CHANGE = "#d92d20";
const COMMAND = "#1d5fd1";
const DOT_PIXELS = 3.5;

/** A plot with a caption of named values, which are those under the pointer, or else the newest. */
export class Chart {
  constructor(parent, title, keys, series, bands = []) {
    this.values = keys.map(() => element("b"));
    const legend = keys.map(([label, colour], k) => {
      const swatch = element("i", { className: "swatch" });
      swatch.style.background = colour;
      return element("span", { className: "key" }, swatch, label, this.values[k]);
    });
    const box = element("div", { className: "plot" });
    this.time = element("time");
    const heading = element("header", {}, element("b", {}, title), this.time);
    this.caption = element("figcaption", {}, heading, ...legend);
    parent.append(element("figure", {}, this.caption, box));
    Object.assign(this, { keys, x: [0, 1], y: [-1, 1], marks: [], newest: [], read: () => [] });
    this.plot = plotIn(box, {
      series: [{}, ...series.map((line) => ({ points: { show: false }, pxAlign: 0, ...line }))],
      bands,
      padding: [6, 10, 0, 0],
      cursor: { sync: { key: "time" } },
      scales: { x: { time: false, range: () => this.x }, y: { range: () => this.y } },
      axes: [
        axis({ size: 20, space: () => 30 + 8 * this.x[1].toFixed().length }),
        axis({ size: fitting(56), space: 26 }),
      ],
      hooks: {
        draw: [(plot) => this.drawMarks(plot)],
        setCursor: [(plot) => this.plot && this.showValues(plot.cursor.idx)],
      },
    });
  }

  update(data, view) {
    Object.assign(this, view);
    this.plot.setData(data);
    this.showValues(this.plot.cursor.idx);
  }

  showValues(row) {
    const t = row == null ? undefined : this.plot.data[0][row];
    show(this.time, t === undefined ? "now" : `at ${this.when(t)}`);
    this.read(t === undefined ? null : row).forEach((text, k) => show(this.values[k], text));
  }

  drawMarks(plot) {
    const { ctx, bbox } = plot;
    ctx.save();
    for (const { t, outputs } of this.marks.filter(({ t }) => t >= this.x[0] && t <= this.x[1])) {
      ctx.fillStyle = outputs ? CHANGE : COMMAND;
      ctx.fillRect(Math.round(plot.valToPos(t, "x", true)), bbox.top, uPlot.pxRatio, bbox.height);
    }
    this.newest.forEach((value, k) => {
      if (value == null) return;
      const centre = [plot.valToPos(plot.data[0].at(-1), "x", true), plot.valToPos(value, "y", true)];
      ctx.fillStyle = this.keys[k][1];
      ctx.beginPath();
      ctx.arc(...centre, DOT_PIXELS * uPlot.pxRatio, 0, 2 * Math.PI);
      ctx.fill();
    });
    ctx.restore();
  }
}
