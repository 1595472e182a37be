// The browser's copy of the service's trace of a model, by column.

import { unpack } from "./api.js";

export class History {
  constructor(outputs) {
    Object.assign(this, { outputs, cursor: {}, columns: [[]] });
  }

  get length() {
    return this.columns[0].length;
  }

  extend({ flight, after, points, capacity, derivatives }) {
    const width = 1 + 2 * this.outputs + 3 * derivatives.length;
    if (flight !== this.cursor.flight) this.columns = Array.from({ length: width }, () => []);
    this.cursor = { flight, after };
    this.derivatives = derivatives.length;
    unpack(points).forEach((value, place) => this.columns[place % width].push(value));
    const surplus = Math.max(0, this.length - capacity);
    for (const column of this.columns) column.splice(0, surplus);
  }

  /** The columns over the last `span` of time. */
  last(span) {
    const end = this.columns[0].at(-1);
    const start = this.columns[0].findIndex((t) => t >= end - span);
    const [t, ...rest] = this.columns.map((column) => column.slice(start));
    return { t, measured: rest.slice(0, this.outputs), ...this.served(rest.slice(this.outputs)) };
  }

  /** Names the blocks of what was served, whether they hold columns or single numbers. */
  served(entries) {
    const block = (k) => entries.slice(this.outputs + k * this.derivatives, this.outputs + (k + 1) * this.derivatives);
    return { predicted: entries.slice(0, this.outputs), slope: block(0), std: block(1), identified: block(2) };
  }
}
