// Numbers and times as the page prints them.

export const count = new Intl.NumberFormat("en", { maximumFractionDigits: 1 }).format;
export const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
export const figure = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;
export const moment = new Intl.DateTimeFormat("en-GB", {
  dateStyle: "medium",
  timeStyle: "medium",
}).format;

/** A share, with enough places to show a difference of `precision`. */
export function percent(share, precision = Math.min(share || 1, 0.01) / 2) {
  const places = Math.ceil(-Math.log10(100 * precision) - 1e-9);
  return `${(100 * share).toFixed(Math.min(Math.max(places, 0), 6))}%`;
}

export const power = (log10) =>
  Math.abs(log10) < 4 ? figure(10 ** log10) : `1e${Math.round(log10)}`;

/** A label for a plot, where text cannot wrap. */
export function clipped(text, length = 14) {
  const letters = [...text];
  return letters.length > length ? `${letters.slice(0, length - 1).join("")}…` : text;
}
