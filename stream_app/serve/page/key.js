// Everything about the chosen key.

import { betaCurve } from "./curve.js";
import { card, html, name } from "./dom.js";
import { mixture } from "./findings.js";
import { count, figure, moment, percent, power } from "./format.js";
import { badges } from "./keys.js";
import { sharesCard } from "./shares.js";
import { colour } from "./stack.js";
import { tracePlot } from "./trace.js";
import { triangle } from "./triangle.js";

function heading(posterior) {
  const { n, time, concentration, fairness, drift, unseen } = posterior;
  const left = Object.values(posterior.counts).reduce((sum, each) => sum + each, 0);
  const facts = [
    ["observations", count(n)],
    unseen === undefined && left < 0.999 * n && ["left after fading", count(left)],
    ["concentration", count(concentration)],
    unseen !== undefined && ["next is new", percent(unseen)],
    fairness && ["e-value (unfair from 20)", power(fairness.log10_e)],
    drift && [
      "drift alarms",
      `${drift.alarms}${drift.alarms ? `, last at n = ${count(drift.last_n)}` : ""}`,
    ],
    ["newest event", time === null ? "none: this is the prior" : moment(time)],
  ].filter(Boolean);
  return html(
    "div",
    { class: "card heading" },
    html("h2", {}, name(posterior.key), badges(posterior)),
    html(
      "dl",
      {},
      facts.map(([term, value]) => html("div", {}, html("dt", {}, term), html("dd", {}, value))),
    ),
  );
}

function densityCard({ summary: { categories }, posterior, category }) {
  const { mean, sd, interval, level } = posterior;
  const label = "Posterior density";
  if (categories.length === 3) {
    const means = categories.map((each) => mean[each]);
    const size = posterior.effective_concentration ?? posterior.concentration;
    const alpha = means.map((share) => share * size);
    const plot = triangle({
      id: "posterior",
      categories,
      alpha,
      marks: [[means]],
      zoom: true,
      label,
    });
    return card("density", label, "Where the three shares may lie. The dot is the mean.", plot);
  }
  const tint = colour(category, categories);
  return card(
    "density",
    [`${label}: `, name(category)],
    `A Beta curve, with the ${percent(level, 0.01)} interval shaded.`,
    betaCurve({
      mean: mean[category],
      sd: sd[category],
      interval: interval[category],
      tint,
      label,
    }),
  );
}

function populationCard({ summary: { categories, archetypes = [] }, posterior, category }) {
  const label = "Population";
  if (!posterior.population) return card("population", label, "It is fitted from two events on.");
  const alpha = categories.map((each) => posterior.population.alpha[each]);
  const listed = alpha.slice(0, 8).map(figure).join(", ") + (alpha.length > 8 ? ", …" : "");
  const note = `Fitted to single events: Dirichlet(${listed}).`;
  if (categories.length === 3) {
    const marks = archetypes.map(({ mean }, index) => [
      categories.map((c) => mean[c]),
      `${index + 1}`,
    ]);
    const plot = triangle({ id: "population", categories, alpha, marks, label });
    return card("population", marks.length ? `${label} and archetypes` : label, note, plot);
  }
  const total = alpha.reduce((sum, a) => sum + a);
  const mean = posterior.population.alpha[category] / total;
  const sd = Math.sqrt((mean * (1 - mean)) / (total + 1));
  const plot = betaCurve({ mean, sd, tint: colour(category, categories), label });
  return card("population", [`${label}: `, name(category)], note, plot);
}

const traceCard = ({ summary, category, trace }) =>
  card(
    "trace",
    ["Over time: ", name(category)],
    "The mean and its interval, while this page has watched.",
    tracePlot(trace, colour(category, summary.categories)),
  );

function themesCard({ summary, posterior }) {
  const themes = summary.themes.map((theme, index) => ({
    ...theme,
    share: posterior.themes[index],
  }));
  return card(
    "blend",
    "This key's themes",
    "Its share of each theme.",
    mixture(themes, summary.categories),
  );
}

export function keyCards(view, rows) {
  const { summary, posterior, category } = view;
  if (!posterior) {
    const waiting = summary.keys
      ? "Choose a key."
      : "No event has been counted yet. Keys appear as they arrive.";
    return html("p", { class: "card empty" }, waiting);
  }
  return [
    heading(posterior),
    sharesCard(view, rows),
    category !== undefined && [
      densityCard(view),
      "population" in posterior && populationCard(view),
      traceCard(view),
    ],
    summary.themes?.length > 0 && posterior.themes && themesCard(view),
  ];
}
