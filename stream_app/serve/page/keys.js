// The ranked list of keys.

import { html, name } from "./dom.js";
import { clipped, compact, percent, power } from "./format.js";
import { link } from "./place.js";
import { stack } from "./stack.js";

export function orders({ summary, category, rankedBy = category }) {
  return [
    ["n", "Most observations"],
    ["key", "By name"],
    summary.flagged && ["evidence", "Most unfair"],
    rankedBy && ["mean", `Highest share of ${clipped(rankedBy)}`],
    rankedBy && ["lower", `Highest lower bound of ${clipped(rankedBy)}`],
  ].filter(Boolean);
}

export const badges = ({ fairness, drift }) => [
  fairness?.flagged && html("span", { class: "badge unfair" }, "unfair"),
  drift?.alarms > 0 && html("span", { class: "badge drifted" }, "drifted"),
];

function score(posterior, { order, rankedBy }) {
  if (order === "evidence") return power(posterior.fairness.log10_e);
  if (order === "n" || order === "key") return compact(posterior.n);
  if (!Object.hasOwn(posterior.mean, rankedBy)) return "not listed";
  return percent(order === "mean" ? posterior.mean[rankedBy] : posterior.interval[rankedBy][0]);
}

function row(posterior, view) {
  const { key } = posterior;
  return html(
    "li",
    { "data-id": key },
    html(
      "a",
      { href: link({ key }), "aria-current": key === view.posterior?.key },
      name(key),
      badges(posterior),
      html("span", { class: "score" }, score(posterior, view)),
      stack(posterior.mean, view.summary.categories),
    ),
  );
}

const turner = (action, label, possible) =>
  html("button", { "data-action": action, "aria-disabled": String(!possible) }, label);

export function keyList(view, pagesBefore) {
  const { posteriors, cursor } = view.page;
  const none = view.search ? "No key starts so. Letter case matters." : "No keys yet.";
  return [
    posteriors.length
      ? html(
          "ol",
          {},
          posteriors.map((posterior) => row(posterior, view)),
        )
      : html("p", { class: "empty" }, none),
    Boolean(cursor || pagesBefore) &&
      html(
        "div",
        { class: "pager" },
        turner("previous", "Previous", pagesBefore),
        `Page ${pagesBefore + 1}`,
        turner("next", "Next", cursor),
      ),
  ];
}
