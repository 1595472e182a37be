// Values over two inputs as colours, grey where the aircraft has not flown, with its position on top.

import { colour, isFlat, mix, sharesOf } from "./colours.js";
import { byId, element, figure, show } from "./dom.js";
import { FLOWN, UNFLOWN } from "./flown.js";
import { axis, drawRing, fitting, labelOf, plotIn, pointerShares } from "./plots.js";
import { extent, rangeOf } from "./ranges.js";

const GREY = [220, 223, 228];
const OUTLINE = [23, 32, 51]; // of what was flown at the sliders' values
const WHITE = [255, 255, 255];
const PALE = 0.4; // the share of white in what was flown only at other values
const PIXELS = 200; // a side of the picture
const SCALE_STEPS = 64; // in the bar that explains the colours

function paint(canvas, width, colours) {
  Object.assign(canvas, { width, height: colours.length / width });
  const pixels = new Uint8ClampedArray(4 * colours.length).fill(255);
  colours.forEach((rgb, place) => pixels.set(rgb, 4 * place));
  canvas.getContext("2d").putImageData(new ImageData(pixels, width), 0, 0);
}

export class Heatmap {
  /** `point(shares)` is told where the pointer is, or null. */
  constructor([first, second], point) {
    this.window = [first, second].map(rangeOf);
    this.image = element("canvas");
    this.plot = plotIn(byId("slice"), {
      series: [{}, { paths: () => null, points: { show: false } }],
      padding: [8, 12, 0, 0],
      cursor: { y: true },
      scales: { x: { time: false, range: () => this.window[0] }, y: { range: () => this.window[1] } },
      axes: [
        axis({ label: labelOf(first), size: 20, labelSize: 18, grid: { show: false } }),
        axis({ label: labelOf(second), size: fitting(42), labelSize: 16, grid: { show: false } }),
      ],
      hooks: { draw: [(plot) => this.draw(plot)], setCursor: [(plot) => point(pointerShares(plot))] },
    });
    this.plot.setData(this.window);
  }

  /** The colours span the flown values, so that a wild extrapolation cannot flatten them. */
  setGrid(grid) {
    const places = Array.from({ length: PIXELS ** 2 }, (_, place) =>
      [place % PIXELS, Math.floor(place / PIXELS)].map((step) => (step + 0.5) / PIXELS),
    );
    const [values, states] = [places.map((at) => grid.valueAt(at)), places.map((at) => grid.stateAt(at))];
    const flown = values.filter((_, place) => states[place] !== UNFLOWN);
    const range = extent(flown.length ? flown : values);
    const neighbours = (place) => [place - 1, place + 1, place - PIXELS, place + PIXELS];
    const pixel = (share, place) => {
      if (states[place] !== FLOWN) return states[place] === UNFLOWN ? GREY : mix(colour(share), WHITE, PALE);
      return neighbours(place).some((next) => states[next] < FLOWN) ? OUTLINE : colour(share);
    };
    paint(this.image, PIXELS, sharesOf(values, range).map(pixel));
    const steps = Array.from({ length: SCALE_STEPS }, (_, step) => (isFlat(range) ? 0.5 : step / (SCALE_STEPS - 1)));
    paint(byId("colours"), SCALE_STEPS, steps.map(colour));
    show(byId("least"), figure(range[0]));
    show(byId("most"), isFlat(range) ? "throughout" : figure(range[1], figure(range[0]) === figure(range[1]) ? 5 : 3));
    this.window = grid.window;
    this.plot.setData(this.window);
  }

  draw(plot) {
    const { ctx, bbox } = plot;
    ctx.save();
    ctx.transform(1, 0, 0, -1, bbox.left, bbox.top + bbox.height);
    ctx.drawImage(this.image, 0, 0, bbox.width, bbox.height);
    ctx.restore();
    if (this.position) drawRing(plot, this.position);
  }
}
