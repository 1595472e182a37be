// Ranges, as [low, high], and places in them as shares from 0 to 1.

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
