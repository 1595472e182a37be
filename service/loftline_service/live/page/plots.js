// What every plot shares: its look, and following the size of its box.

import { figure } from "./dom.js";

const FONT = "11px system-ui, sans-serif";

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

export const extent = (values) =>
  values.reduce(([least, most], value) => [Math.min(least, value), Math.max(most, value)], [Infinity, -Infinity]);

/** A range with room around it, which is never empty. */
export function padded(least, most) {
  if (!(least <= most)) return [-1, 1];
  const room = Math.max(0.08 * (most - least), 1e-6 * Math.abs(most)) || 1;
  return [least - room, most + room];
}

export function plotIn(box, options) {
  const size = () => ({ width: box.clientWidth, height: box.clientHeight });
  const cursor = { y: false, drag: { x: false, y: false }, points: { show: false }, ...options.cursor };
  const plot = new uPlot(
    { ...size(), legend: { show: false }, ...options, cursor },
    options.series.map(() => []),
    box,
  );
  const observer = new ResizeObserver(() => plot.setSize(size()));
  observer.observe(box);
  (plot.hooks.destroy ??= []).push(() => observer.disconnect());
  return plot;
}
