// A key's shares with their intervals, one row each on a common axis.

import { axis } from "./axis.js";
import { card, html, name, svg } from "./dom.js";
import { count, percent } from "./format.js";
import { link } from "./place.js";
import { colour } from "./stack.js";

export function sharesCard({ summary, posterior, categories, category: chosen }, most) {
  const { mean, interval, sd, unseen, other } = posterior;
  const listed = categories.filter((category, index) => index < most || category === chosen);
  const unlisted = categories.filter((category, index) => index >= most && category !== chosen);
  const remainder = [
    [`${count(unlisted.length)} more`, unlisted.reduce((sum, category) => sum + mean[category], 0)],
    ["Other seen", other],
    ["Not yet seen", unseen],
  ].filter(([, share]) => share);
  const ends = listed.map((category) => Math.max(mean[category], interval[category][1]));
  const scale = axis(0, ends.length ? Math.max(...ends) : 1);
  const x = (share) => `${100 * Math.min(1, scale.at(share))}%`;
  const plot = (...marks) => {
    const grid = scale.ticks.map((at) =>
      svg("line", { class: "grid", x1: x(at), x2: x(at), y2: "100%" }),
    );
    return html("td", { class: "plot" }, svg("svg", { "aria-hidden": "true" }, grid, marks));
  };
  const bar = (share) => svg("rect", { class: "bar", y: 8, height: 18, rx: 3, width: x(share) });

  const row = (category) => {
    const [low, high] = interval[category];
    const shown = (share) => percent(share, Math.min(sd[category], 0.005));
    const choice = {
      href: link({ category, key: posterior.key }),
      "aria-current": category === chosen,
    };
    return html(
      "tr",
      { "data-id": category, class: colour(category, summary.categories) },
      html("th", { scope: "row" }, html("a", choice, name(category))),
      plot(
        bar(mean[category]),
        svg("line", { class: "whisker", x1: x(low), x2: x(high), y1: 17, y2: 17 }),
        svg("circle", { class: "dot", cx: x(mean[category]), cy: 17, r: 4 }),
      ),
      html("td", { class: "mean" }, shown(mean[category])),
      html("td", { class: "interval" }, `${shown(low).slice(0, -1)}–${shown(high)}`),
    );
  };
  const remainderRow = ([label, share]) =>
    html(
      "tr",
      { class: "remainder" },
      html("th", { scope: "row" }, label),
      plot(share <= scale.high && bar(share)),
      html("td", { class: "mean" }, percent(share)),
      html("td", { class: "interval" }),
    );
  const labels = scale.ticks.map((at) => svg("text", { x: x(at), y: 14 }, percent(at, scale.step)));
  const head = html(
    "tr",
    {},
    html("td"),
    html("td", { class: "plot" }, svg("svg", { "aria-hidden": "true" }, labels)),
    html("th", { scope: "col", class: "mean" }, "mean"),
    html("th", { scope: "col", class: "interval" }, `${percent(posterior.level, 0.01)} interval`),
  );
  return card(
    "shares",
    summary.model === "allocation" ? "Average allocation" : "Shares",
    listed.length > 1 && "Choose a row to follow it.",
    html(
      "table",
      {},
      html("thead", {}, head),
      html("tbody", {}, listed.map(row), remainder.map(remainderRow)),
    ),
    categories.length > 12 &&
      html(
        "button",
        { "data-action": unlisted.length ? "more" : "fewer" },
        unlisted.length ? "Show more" : "Show fewer",
      ),
  );
}
