// One share and its interval over the time that the page has watched it.

import { axis } from "./axis.js";
import { svg } from "./dom.js";
import { percent } from "./format.js";

const LEAST_SPAN_MS = 10_000;

/** Positions are in percent, so the plot fills any width and its text keeps its size. */
export function tracePlot(trace, tint) {
  const values = trace.flatMap(({ mean, interval }) => [mean, ...interval]);
  const scale = axis(Math.min(...values), Math.max(...values));
  const last = trace.at(-1);
  const span = Math.max(last.time - trace[0].time, LEAST_SPAN_MS);
  const x = (time) => (100 - (100 * (last.time - time)) / span).toFixed(2);
  const y = (share) => (100 - 100 * scale.at(share)).toFixed(2);
  const line = (pick) => trace.map((point) => `${x(point.time)},${y(pick(point))}`);
  const outline = [...line((p) => p.interval[1]), ...line((p) => p.interval[0]).reverse()];
  const [low, high] = last.interval.map(y);
  const ago = span < 120_000 ? `${Math.round(span / 1000)} s` : `${Math.round(span / 60_000)} min`;
  return svg(
    "svg",
    { class: `figure timeline ${tint}`, role: "img", "aria-label": "The share over time" },
    scale.ticks.map((at) => [
      svg("line", { class: "grid", x2: "100%", y1: `${y(at)}%`, y2: `${y(at)}%` }),
      svg("text", { class: "end", x: -8, y: `${y(at)}%`, dy: 4 }, percent(at, scale.step)),
    ]),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("polygon", { class: "band", points: outline.join(" ") }),
      svg("polyline", { class: "line", points: line((p) => p.mean).join(" ") }),
    ),
    svg("line", { class: "whisker", x1: "100%", x2: "100%", y1: `${low}%`, y2: `${high}%` }),
    svg("circle", { class: "dot", cx: "100%", cy: `${y(last.mean)}%`, r: 4 }),
    svg("text", { class: "start", y: "100%", dy: 20 }, `${ago} ago`),
    svg("text", { class: "end", x: "100%", y: "100%", dy: 20 }, "now"),
  );
}
