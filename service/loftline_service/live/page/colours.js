// From values to colours, as [red, green, blue].

import { clamp, shareIn } from "./ranges.js";

// Evenly spaced stops of viridis (CC0), which reads in order with any colour vision.
const STOPS = [
  [68, 1, 84],
  [65, 68, 135],
  [42, 120, 142],
  [34, 168, 132],
  [122, 209, 81],
  [253, 231, 37],
];
const FLAT = 1e-3; // of the largest value: a smaller range does not show in three digits

export const mix = (from, to, share) => from.map((part, k) => part + share * (to[k] - part));

export const isFlat = ([least, most]) => most - least <= FLAT * Math.abs(most);

/** Where each value lies in a range. A flat range is not stretched into a pattern. */
export const sharesOf = (values, range) =>
  Array.from(values, (value) => (isFlat(range) ? 0.5 : clamp(shareIn(range, value))));

export function colour(share) {
  const place = clamp(share) * (STOPS.length - 1);
  const below = Math.min(Math.floor(place), STOPS.length - 2);
  return mix(STOPS[below], STOPS[below + 1], place - below);
}
