// What every plot shares: its look, its answer to a tap, and following the size of its box.

import { figure } from "./dom.js";
import { clamp } from "./ranges.js";

const FONT = "11px system-ui, sans-serif";
const POSITION = "#e8382d";
const TAP_MS = 2500; // for which a tap's figures stay, since a finger never leaves as a mouse does

let tapTimer;

export function axis(options) {
  const faint = { stroke: "#e9ecf1", width: 1 };
  const values = (_, ticks) => ticks.map((tick) => figure(tick, 12));
  return {
    font: FONT,
    labelFont: FONT,
    stroke: "#5b6679",
    gap: 2,
    grid: faint,
    ticks: { ...faint, size: 3 },
    values,
    ...options,
  };
}

/** An upright axis's width: at least `least` pixels, and enough for its longest label. */
export const fitting = (least) => (_, labels) =>
  Math.max(least, ...(labels ?? []).map((label) => 6 + 7 * label.length));

export const labelOf = ({ name, unit }) => (unit ? `${name} (${unit})` : name);

/** The pointer's place as shares of the width and the height, or null. */
export const pointerShares = ({ cursor, over }) =>
  cursor.left >= 0 ? [cursor.left / over.clientWidth, 1 - cursor.top / over.clientHeight].map(clamp) : null;

/** The aircraft's position: a ring, which hides nothing. Beyond the plot it is dashed, and stays at the edge. */
export function drawRing({ ctx, bbox }, [across, up]) {
  const [x, y] = [bbox.left + bbox.width * clamp(across), bbox.top + bbox.height * (1 - clamp(up))];
  ctx.save();
  ctx.setLineDash(across === clamp(across) && up === clamp(up) ? [] : [3 * uPlot.pxRatio]);
  ctx.beginPath();
  ctx.arc(x, y, 6 * uPlot.pxRatio, 0, 2 * Math.PI);
  for (const [strokeStyle, width] of Object.entries({ "#fff": 3.5, [POSITION]: 2 }))
    Object.assign(ctx, { strokeStyle, lineWidth: width * uPlot.pxRatio }).stroke();
  ctx.restore();
}

export function plotIn(box, options) {
  const size = () => ({ width: box.clientWidth, height: box.clientHeight });
  const cursor = { y: false, drag: { x: false, y: false }, points: { show: false }, ...options.cursor };
  const plot = new uPlot(
    { ...size(), legend: { show: false }, ...options, cursor },
    options.series.map(() => []),
    box,
  );
  plot.over.addEventListener("pointerup", ({ pointerType }) => {
    if (pointerType === "mouse") return;
    clearTimeout(tapTimer);
    tapTimer = setTimeout(() => plot.over.dispatchEvent(new MouseEvent("mouseleave")), TAP_MS);
  });
  const observer = new ResizeObserver(() => plot.setSize(size()));
  observer.observe(box);
  (plot.hooks.destroy ??= []).push(() => observer.disconnect());
  return plot;
}
