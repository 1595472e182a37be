// Values over one input as a line, grey where the aircraft has not flown, with its position on top.

import { isFlat } from "./colours.js";
import { byId } from "./dom.js";
import { ELSEWHERE, FLOWN } from "./flown.js";
import { axis, drawRing, fitting, labelOf, plotIn, pointerShares } from "./plots.js";
import { extent, padded, rangeOf, shareIn } from "./ranges.js";

const STEPS = 200; // along the line: about two pixels each

export class Curve {
  /** `point(shares)` is told where the pointer is, or null. */
  constructor([input], point) {
    Object.assign(this, { x: rangeOf(input), y: [-1, 1] });
    const lines = [
      { stroke: "#aeb7c6", width: 1.5, dash: [5, 4] },
      { stroke: "#7ac9b4", width: 3 },
      { stroke: "#0b7a5c", width: 3 },
    ];
    this.plot = plotIn(byId("slice"), {
      series: [{}, ...lines.map((line) => ({ ...line, points: { show: false } }))],
      padding: [8, 12, 0, 0],
      scales: { x: { time: false, range: () => this.x }, y: { range: () => this.y } },
      axes: [axis({ label: labelOf(input), size: 20, labelSize: 18 }), axis({ size: fitting(48) })],
      hooks: { draw: [(plot) => this.draw(plot)], setCursor: [(plot) => point(pointerShares(plot))] },
    });
  }

  setGrid(grid) {
    const places = Array.from({ length: STEPS + 1 }, (_, step) => [step / STEPS]);
    const values = places.map((shares) => grid.valueAt(shares));
    const from = (state) => places.map((shares, step) => (grid.stateAt(shares) >= state ? values[step] : null));
    const [least, most] = extent(values);
    const room = isFlat([least, most]) ? Math.abs(most) / 10 : 0;
    Object.assign(this, { grid, x: grid.window[0], y: padded(least - room, most + room) });
    this.plot.setData([places.map((shares) => grid.pointAt(shares)[0]), values, from(ELSEWHERE), from(FLOWN)]);
  }

  draw(plot) {
    if (!this.position || !this.grid) return;
    drawRing(plot, [this.position[0], shareIn(this.y, this.grid.valueAt(this.position))]);
  }
}
