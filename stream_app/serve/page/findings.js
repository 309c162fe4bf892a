// What holds for the whole stream: totals, flags, archetypes, themes and dead letters.

import { card, html, name } from "./dom.js";
import { count, percent } from "./format.js";
import { link } from "./place.js";
import { colour, largest, stack } from "./stack.js";

const MOST_FLAGS = 30;
const MODELS = { categorical: "Categorical", allocation: "Allocation", open: "Open" };

export function totals({ model, categories, keys, n, dead_letters: rejected }) {
  const outcomes = categories.length ? `${count(categories.length)} categories` : "any outcome";
  return [
    [`model, ${outcomes}`, MODELS[model] ?? model],
    ["keys", count(keys)],
    ["observations", count(n)],
    ["dead letters", count(rejected)],
  ].map(([term, value]) => html("div", {}, html("dt", {}, term), html("dd", {}, value)));
}

/** Archetypes or themes, each with its weight and its largest shares. */
export function mixture(components, known) {
  const part = (category, mean) =>
    html(
      "span",
      { class: colour(category, known) },
      name(category),
      ` ${percent(mean[category], 0.01)}`,
    );
  const item = ({ share, mean }) =>
    html(
      "li",
      {},
      html("b", {}, percent(share, 0.01)),
      stack(mean, known),
      html(
        "p",
        { class: "legend" },
        largest(mean, 4).map((category) => part(category, mean)),
      ),
    );
  return html("ol", { class: "mixture" }, components.map(item));
}

function flaggedCard(flagged) {
  const chip = (key) =>
    html("li", { "data-id": key }, html("a", { href: link({ key }) }, name(key)));
  return card(
    "flagged",
    "Flagged keys",
    flagged.length
      ? "Not as expected, with false discoveries held to 5%."
      : "None differs from the expected shares.",
    html("ul", {}, flagged.slice(0, MOST_FLAGS).map(chip)),
    flagged.length > MOST_FLAGS &&
      html("a", { href: link({ order: "evidence", search: "" }) }, "Rank all by evidence"),
  );
}

function deadLettersCard({ dead_letters: total, dead_letters_by_reason: reasons }) {
  const row = (reason) =>
    html("div", {}, html("dt", {}, reason), html("dd", {}, count(reasons[reason])));
  const note = total ? "Rejected events, by reason." : "No event has been rejected.";
  return card("rejects", "Dead letters", note, html("dl", {}, largest(reasons).map(row)));
}

export function findings(summary) {
  const { flagged, archetypes, themes, categories } = summary;
  const fitted = (id, title, note, components) =>
    components &&
    card(id, title, components.length ? note : "Not fitted yet.", mixture(components, categories));
  return [
    flagged && flaggedCard(flagged),
    fitted("archetypes", "Archetypes", "Kinds of allocation, over all keys.", archetypes),
    fitted("themes", "Themes", "Outcomes that go together, over all keys.", themes),
    deadLettersCard(summary),
  ];
}
