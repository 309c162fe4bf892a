// The density of one share: a Beta curve, with its interval shaded.

import { axis } from "./axis.js";
import { svg } from "./dom.js";
import { percent } from "./format.js";

const [LEFT, RIGHT, TOP, BASE] = [22, 378, 24, 196];
const POINTS = 240;

/** A Beta distribution is fixed by its mean and sd, which every model reports for each share. */
export function betaCurve({ mean, sd, interval, tint, label }) {
  const size = (mean * (1 - mean)) / Math.max(sd, 1e-12) ** 2 - 1;
  const [a, b] = [mean * size, (1 - mean) * size];
  const scale = axis(mean - 4 * sd, mean + 4 * sd);
  const edge = (scale.high - scale.low) / POINTS / 2; // the density may be infinite at 0 and 1
  const logDensity = (share) => {
    const inside = Math.min(Math.max(share, edge), 1 - edge);
    return (a - 1) * Math.log(inside) + (b - 1) * Math.log1p(-inside);
  };
  const spread = (low, high) =>
    Array.from({ length: POINTS + 1 }, (_, index) => low + ((high - low) * index) / POINTS);
  const whole = spread(scale.low, scale.high);
  const peak = Math.max(...whole.map(logDensity));
  const x = (share) => (LEFT + (RIGHT - LEFT) * scale.at(share)).toFixed(1);
  const y = (share) =>
    (BASE - (BASE - TOP) * Math.min(1, Math.exp(logDensity(share) - peak))).toFixed(1);
  const line = (shares) => shares.map((share) => `${x(share)},${y(share)}`).join(" ");
  const [low, high] = (interval ?? [0, 1]).map((end) =>
    Math.min(Math.max(end, scale.low), scale.high),
  );
  return svg(
    "svg",
    { class: `figure ${tint}`, viewBox: "0 0 400 220", role: "img", "aria-label": label },
    scale.ticks.map((at) => [
      svg("line", { class: "grid", x1: x(at), x2: x(at), y1: TOP, y2: BASE }),
      svg("text", { x: x(at), y: BASE + 18 }, percent(at, scale.step)),
    ]),
    svg("polygon", {
      class: "band",
      points: `${x(low)},${BASE} ${line(spread(low, high))} ${x(high)},${BASE}`,
    }),
    svg("line", { class: "rule", x1: LEFT, x2: RIGHT, y1: BASE, y2: BASE }),
    svg("polyline", { class: "line", points: line(whole) }),
    svg("line", { class: "marker", x1: x(mean), x2: x(mean), y1: TOP - 6, y2: BASE }),
    svg("text", { class: "strong", x: x(mean), y: TOP - 11 }, percent(mean, Math.min(sd, 0.005))),
  );
}
