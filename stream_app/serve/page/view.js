// Gathers everything one refresh shows, and settles what the address leaves open.

import * as api from "./api.js";

const PAGE_KEYS = 20;
const PAGE_CELLS = 3000; // keys times categories: wide streams get shorter pages
const TRACE_POINTS = 180;

/** Largest share first where there are too many categories to read in their own order. */
export function categoriesOf(summary, posterior) {
  const { categories } = summary;
  if (categories.length && categories.length <= 12) return categories;
  const { mean } = posterior;
  return (categories.length ? categories : Object.keys(mean)).toSorted((a, b) => mean[b] - mean[a]);
}

function orderOf({ order, search, category }, summary) {
  if (search) return "key";
  const known = summary.categories.length ? summary.categories.includes(category) : category;
  const possible = ["key", known && "mean", known && "lower", summary.flagged && "evidence"];
  return order && possible.includes(order) ? order : "n";
}

/** `before` is the view on screen. What it chose stays chosen while the ranking moves. */
export async function gather(place, cursor, before) {
  const { stream, search = "" } = place;
  const summary = await api.summary(stream);
  const order = orderOf(place, summary);
  const width = summary.categories.length || 100;
  const page = await api.page(stream, {
    order: ["mean", "lower"].includes(order) ? `${order}:${place.category}` : order,
    limit: Math.min(PAGE_KEYS, Math.max(3, Math.floor(PAGE_CELLS / width))),
    prefix: search,
    cursor,
  });
  const shown = before?.summary.stream === stream ? before.posterior?.key : undefined;
  const key = place.key || shown || page.posteriors[0]?.key;
  const view = { summary, order, search, page, rankedBy: place.category };
  if (!key) return view;

  const posterior =
    page.posteriors.find((p) => p.key === key) ?? (await api.posterior(stream, key));
  const categories = categoriesOf(summary, posterior);
  const largest = categories.toSorted((a, b) => posterior.mean[b] - posterior.mean[a])[0];
  const category = [
    place.category,
    key === shown && before.category,
    summary.categories.length === 2 ? categories[0] : largest,
  ].find((candidate) => categories.includes(candidate));
  const trace = key === shown && category === before.category ? before.trace : [];
  const point = category !== undefined && {
    time: Date.now(),
    mean: posterior.mean[category],
    interval: posterior.interval[category],
  };
  return {
    ...view,
    posterior,
    categories,
    category,
    trace: point ? [...trace.slice(1 - TRACE_POINTS), point] : [],
  };
}
