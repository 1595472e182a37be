// Values over two inputs as colours, greyed where the aircraft has not flown, with its position on top.

import { clamp, colour, mix, sharesOf } from "./colours.js";
import { byId, element, figure, show } from "./dom.js";
import { axis, extent, fitting, plotIn } from "./plots.js";

const GREY = [220, 223, 228];
const POSITION = "#e8382d";
const RELIEF = 24; // levels of grey in which an unflown place still shows its shape
const HATCH_PIXELS = 7;
const SCALE_STEPS = 64; // in the bar that explains the colours
export const POOR = 0.1; // coverage below which a place counts as not flown
const FLOWN = 0.3; // and from which it has its full colour

const unflown = (coverage) => clamp((FLOWN - coverage) / (FLOWN - POOR));

function paint(canvas, width, colours) {
  Object.assign(canvas, { width, height: colours.length / width });
  const pixels = Uint8ClampedArray.from(colours.flatMap((rgb) => [...rgb, 255].slice(0, 4)));
  canvas.getContext("2d").putImageData(new ImageData(pixels, width), 0, 0);
}

/** The outer pixels' centres land on the edges, which are the ends of the ranges. */
function stretch(ctx, image, width, height) {
  const [x, y] = [image.width, image.height].map((pixels) => (pixels > 1 ? [0.5, pixels - 1] : [0, 1]));
  ctx.drawImage(image, x[0], y[0], x[1], y[1], 0, 0, width, height);
}

const label = ({ name, unit }) => (unit ? `${name} (${unit})` : name);

export class Heatmap {
  /** With no `second` input, the map is a strip. `point(shares)` is told where the pointer is, or null. */
  constructor(first, second, point) {
    const ranges = [first, second].map((input) => (input ? [input.knots[0], input.knots.at(-1)] : [0, 1]));
    [this.image, this.mask, this.layer] = [0, 1, 2].map(() => element("canvas"));
    const scale = Array.from({ length: SCALE_STEPS }, (_, k) => colour(k / (SCALE_STEPS - 1)));
    paint(byId("colours"), SCALE_STEPS, scale);
    const shares = ({ cursor, over }) =>
      [cursor.left / over.clientWidth, 1 - cursor.top / over.clientHeight].map(clamp);
    this.plot = plotIn(byId("slice"), {
      series: [{}, { paths: () => null, points: { show: false } }],
      padding: [8, 12, 0, second ? 0 : 12],
      cursor: { y: true },
      scales: { x: { time: false, range: ranges[0] }, y: { range: ranges[1] } },
      axes: [
        axis({ label: label(first), size: 20, labelSize: 18, grid: { show: false } }),
        axis({
          show: Boolean(second),
          label: second && label(second),
          size: fitting(42),
          labelSize: 16,
          grid: { show: false },
        }),
      ],
      hooks: {
        draw: [(plot) => this.draw(plot)],
        setCursor: [(plot) => point(plot.cursor.left >= 0 ? shares(plot) : null)],
      },
    });
    this.plot.setData(ranges);
  }

  /** The colours span the flown values, so that a wild extrapolation cannot flatten them. */
  setValues({ values, here, anywhere, resolution }) {
    const flown = values.filter((_, k) => anywhere[k] >= POOR);
    const [least, most] = extent(flown.length ? flown : values);
    const colours = sharesOf(values, [least, most]).map(colour);
    const greys = sharesOf(values, extent(values)).map((share) => GREY.map((part) => part + RELIEF * (share - 0.5)));
    paint(
      this.image,
      resolution,
      greys.map((grey, k) => mix(colours[k], grey, unflown(anywhere[k]))),
    );
    paint(
      this.mask,
      resolution,
      greys.map((grey, k) => [...grey, 255 * (unflown(here[k]) - unflown(anywhere[k]))]),
    );
    show(byId("least"), figure(least));
    show(byId("most"), figure(most));
    this.plot.redraw(false);
  }

  setPosition(position) {
    if (String(position) === String(this.position)) return;
    this.position = position;
    this.plot.redraw(false);
  }

  /** Grey lines, wherever the mask is opaque. */
  hatching(width, height) {
    const ctx = Object.assign(this.layer, { width, height }).getContext("2d");
    ctx.lineWidth = 1.25 * uPlot.pxRatio;
    for (let x = -height; x < width; x += HATCH_PIXELS * uPlot.pxRatio) {
      ctx.moveTo(x, 0);
      ctx.lineTo(x + height, height);
    }
    ctx.stroke();
    ctx.globalCompositeOperation = "source-in";
    stretch(ctx, this.mask, width, height);
    return this.layer;
  }

  draw(plot) {
    const {
      ctx,
      bbox: { left, top, width, height },
    } = plot;
    ctx.save();
    ctx.transform(1, 0, 0, -1, left, top + height);
    stretch(ctx, this.image, width, height);
    if (width >= 1 && height >= 1) ctx.drawImage(this.hatching(width, height), 0, 0);
    if (this.position) {
      const inside = this.position.every((share) => share === clamp(share));
      ctx.beginPath();
      ctx.arc(width * clamp(this.position[0]), height * clamp(this.position[1]), 5.5 * uPlot.pxRatio, 0, 2 * Math.PI);
      Object.assign(ctx, {
        fillStyle: inside ? POSITION : "#fff",
        strokeStyle: inside ? "#fff" : POSITION,
        lineWidth: 2 * uPlot.pxRatio,
      });
      ctx.fill();
      ctx.stroke();
    }
    ctx.restore();
  }
}
