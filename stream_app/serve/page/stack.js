// Shares as one bar of coloured parts, and the colour of each category.

import { svg } from "./dom.js";
import { percent } from "./format.js";

const COLOURS = 8;
const MOST_PARTS = 12;

/** Outcomes that are not known in advance have no fixed place, so they share one colour. */
export const colour = (category, known) => `c${Math.max(0, known.indexOf(category)) % COLOURS}`;

export const largest = (shares, most) =>
  Object.keys(shares)
    .sort((a, b) => shares[b] - shares[a])
    .slice(0, most);

export function stack(shares, known) {
  const parts = known.length && known.length <= MOST_PARTS ? known : largest(shares, MOST_PARTS);
  let start = 0;
  const rectangles = parts.map((part) => {
    const [x, width] = [start, 100 * shares[part]];
    start += width;
    return svg(
      "rect",
      { class: colour(part, known), x: `${x}%`, width: `${width}%`, y: "-50%", height: "200%" },
      svg("title", {}, `${part}: ${percent(shares[part])}`),
    );
  });
  return svg("svg", { class: "stack", "aria-hidden": "true" }, rectangles);
}
