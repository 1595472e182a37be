// Ranges, as [low, high], and places in them as shares from 0 to 1.

const FLEETING = 0.1; // the share of a line's values, at either extreme, that may be first guesses

export const rangeOf = ({ knots }) => [knots[0], knots.at(-1)];

export const clamp = (share) => Math.min(Math.max(share, 0), 1);
export const between = ([low, high], share) => low + share * (high - low);
export const shareIn = ([low, high], value) => (value - low) / (high - low);

export const extent = (values) =>
  values.reduce(([least, most], value) => [Math.min(least, value), Math.max(most, value)], [Infinity, -Infinity]);

/** A range with room around it, which is never empty. */
export function padded(least, most) {
  if (!(least <= most)) return [-1, 1];
  const room = Math.max(0.08 * (most - least), 1e-6 * Math.abs(most)) || 1;
  return [least - room, most + room];
}

/** The values that a scale must hold: the later half of a line, and what lasted. First guesses can be wild. */
export function lasting(line) {
  const sorted = Float64Array.from(line.filter(Number.isFinite)).sort();
  const skipped = Math.floor(FLEETING * sorted.length);
  return [sorted.at(skipped), sorted.at(-1 - skipped), ...line.slice(line.length >> 1)];
}
