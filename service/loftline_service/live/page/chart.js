// A plot over time, with detected changes marked on it.

import { element, show } from "./dom.js";
import { axis, fitting, plotIn } from "./plots.js";

const CHANGE = "#d92d20";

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
    parent.append(element("figure", {}, element("figcaption", {}, element("b", {}, title), ...legend), box));
    Object.assign(this, { x: [0, 1], y: [-1, 1], marks: [], read: () => [] });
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
      hooks: { draw: [(plot) => this.drawMarks(plot)], setCursor: [(plot) => this.showValues(plot.cursor.idx)] },
    });
  }

  update(data, view) {
    Object.assign(this, view);
    this.plot.setData(data);
    this.showValues(this.plot.cursor.idx);
  }

  showValues(row) {
    this.read(row ?? null).forEach((text, k) => show(this.values[k], text));
  }

  drawMarks(plot) {
    const { ctx, bbox } = plot;
    ctx.save();
    ctx.fillStyle = CHANGE;
    for (const t of this.marks.filter((mark) => mark >= this.x[0] && mark <= this.x[1])) {
      ctx.fillRect(Math.round(plot.valToPos(t, "x", true)), bbox.top, uPlot.pxRatio, bbox.height);
    }
    ctx.restore();
  }
}
