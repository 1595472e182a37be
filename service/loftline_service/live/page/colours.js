// From values to colours, as [red, green, blue].

// Evenly spaced stops of viridis (CC0), which reads in order with any colour vision.
const STOPS = [
  [68, 1, 84],
  [65, 68, 135],
  [42, 120, 142],
  [34, 168, 132],
  [122, 209, 81],
  [253, 231, 37],
];
const ROUNDING = 1e-9; // of the largest value

export const clamp = (share) => Math.min(Math.max(share, 0), 1);
export const mix = (from, to, share) => from.map((part, k) => part + share * (to[k] - part));

/** Where each value lies in a range. A range that is mere rounding is not stretched into a pattern. */
export function sharesOf(values, [least, most]) {
  const flat = most - least <= ROUNDING * Math.abs(most);
  return Array.from(values, (value) => (flat ? 0.5 : clamp((value - least) / (most - least))));
}

export function colour(share) {
  const place = clamp(share) * (STOPS.length - 1);
  const below = Math.min(Math.floor(place), STOPS.length - 2);
  return mix(STOPS[below], STOPS[below + 1], place - below);
}
