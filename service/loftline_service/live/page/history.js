// The browser's copy of the service's trace of a model, by column.

import { unpack } from "./api.js";

const FAR = 1e5; // s: a flight that starts later is timed from its start, or its ticks would be too long to read

export class History {
  constructor(outputs) {
    Object.assign(this, { outputs, cursor: {}, columns: [[]], origin: 0 });
  }

  get length() {
    return this.columns[0].length;
  }

  extend({ flight, after, stamp, points, capacity, derivatives, timed }) {
    const width = 1 + 2 * this.outputs + 3 * derivatives.length;
    if (flight !== this.cursor.flight) this.columns = Array.from({ length: width }, () => []);
    this.cursor = { flight, after, stamp };
    this.derivatives = derivatives.length;
    unpack(points).forEach((value, place) => this.columns[place % width].push(value));
    const first = this.columns[0][0];
    this.origin = timed && Math.abs(first) >= FAR ? Math.floor(first) : 0;
    if (this.length > capacity) this.cursor = {}; // the service has thinned its own, which the next request fetches
  }

  /**
   * The columns over the last `span` of time, counted from `origin`. A row of nulls stands in each gap, and the last
   * row is the newest version's derivatives at the newest sample.
   */
  last(span, gaps, time, now) {
    const times = this.columns[0];
    const rows = [];
    let gap = 0;
    const add = (row) => {
      const before = gap;
      while (gap < gaps.length && gaps[gap][1] <= row[0]) gap++;
      if (gap > before && rows.length) rows.push([(rows.at(-1)[0] + row[0]) / 2]);
      rows.push(row);
    };
    const end = Math.max(time ?? -Infinity, times.at(-1) ?? -Infinity);
    times.forEach((t, row) => t >= end - span && add(this.columns.map((column) => column[row])));
    if (now.length && time !== null) add([end, ...Array(2 * this.outputs).fill(null), ...now.slice(this.outputs)]);
    const [t, ...rest] = this.columns.map((_, k) =>
      rows.map((row) => (Number.isNaN(row[k]) ? null : (row[k] ?? null))),
    );
    const measured = rest.slice(0, this.outputs);
    return { t: t.map((value) => value - this.origin), measured, ...this.served(rest.slice(this.outputs)) };
  }

  /** Names the blocks of columns of what was served. */
  served(entries) {
    const block = (k) => entries.slice(this.outputs + k * this.derivatives, this.outputs + (k + 1) * this.derivatives);
    return { predicted: entries.slice(0, this.outputs), slope: block(0), std: block(1), identified: block(2) };
  }
}
