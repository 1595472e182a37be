// Where the aircraft has flown, over a slice's axes.

import { between, clamp, shareIn } from "./ranges.js";

export const [UNFLOWN, ELSEWHERE, FLOWN] = [0, 1, 2];
export const WORDS = ["not flown", "flown at other slider values", "flown"];

const POOR = 0.1; // coverage below which a place counts as not flown
const MARGIN = 0.15; // of the flown part's width, left around it in a zoom

/** A grid's value at shares of its one or two axes, by linear interpolation. The first axis varies fastest. */
export function sample(grid, size, [across, up = 0]) {
  const [x, y] = [across, up].map((share) => clamp(share) * (size - 1));
  const row = (j) => between([grid[size * j + Math.floor(x)], grid[size * j + Math.ceil(x)]], x % 1);
  return between([row(Math.floor(y)), row(Math.ceil(y))], y % 1);
}

/** The coverage of the axes alone over their whole ranges, whatever the other inputs were. */
export class MarginalCoverage {
  constructor(coverage, size, ranges) {
    Object.assign(this, { coverage, size, ranges });
  }

  at(point) {
    return sample(
      this.coverage,
      this.size,
      point.map((value, axis) => shareIn(this.ranges[axis], value)),
    );
  }

  /** For each axis, the part of its range that holds all that was flown. */
  window() {
    const { coverage, size } = this;
    const places = [...coverage.keys()].filter((place) => coverage[place] >= POOR);
    if (!places.length) return this.ranges;
    return this.ranges.map((range, axis) => {
      const steps = places.map((place) => (axis ? Math.floor(place / size) : place % size));
      const [low, high] = [Math.min(...steps), Math.max(...steps)];
      const room = Math.ceil(1 + MARGIN * (high - low));
      return [Math.max(low - room, 0), Math.min(high + room, size - 1)].map((step) =>
        between(range, step / (size - 1)),
      );
    });
  }
}

/** One fetched slice. Its picture and its readout both ask `stateAt`, so they cannot disagree. */
export class Grid {
  constructor(values, coverage, size, window, marginal) {
    Object.assign(this, { values, coverage, size, window, marginal });
  }

  pointAt(shares) {
    return this.window.map((range, axis) => between(range, shares[axis]));
  }

  valueAt(shares) {
    return sample(this.values, this.size, shares.slice(0, this.window.length));
  }

  stateAt(shares) {
    if (sample(this.coverage, this.size, shares.slice(0, this.window.length)) >= POOR) return FLOWN;
    return this.marginal?.at(this.pointAt(shares)) >= POOR ? ELSEWHERE : UNFLOWN;
  }
}
