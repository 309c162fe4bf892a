// A density over three shares, on the triangle whose corners are "all of one category".

import { roundStep } from "./axis.js";
import { svg } from "./dom.js";
import { clipped, percent } from "./format.js";
import { shading } from "./shading.js";

const BOX = { x: 50, y: 30, width: 300, height: 260 };
const CORNERS = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];
const WHOLE = { floors: [0, 0, 0], side: 1, step: 0.2 };

const position = ([top, , right], box = BOX) => [
  box.x + box.width * (right + top / 2),
  box.y + box.height * (1 - top),
];
const outline = (corners, box) => corners.map((corner) => position(corner, box)).join(" ");

/** The round part of the triangle that holds nearly all of the density. */
function closeUp(alpha) {
  const total = alpha[0] + alpha[1] + alpha[2];
  const lows = alpha
    .map((a) => a / total)
    .map((m) => Math.max(0, m - 3 * Math.sqrt((m * (1 - m)) / (total + 1))));
  const step = roundStep((1 - lows[0] - lows[1] - lows[2]) / 6);
  const floors = lows.map((low) => Math.floor(low / step) * step);
  const side = 1 - floors[0] - floors[1] - floors[2];
  return side > 0.5 ? WHOLE : { floors, side, step };
}

/** Each category's lines of equal share, labelled in its colour along one edge. */
function grid({ floors, side, step }) {
  const steps = Math.round(side / step);
  const labels = [
    ["start", 10, 4],
    ["end", -6, -5],
    ["middle", -5, 19],
  ];
  return labels.map(([anchor, dx, dy], j) =>
    Array.from({ length: steps - 1 }, (_, index) => {
      const part = (index + 1) / steps;
      const end = (other) => position([0, 0, 0].with(j, part).with((j + other) % 3, 1 - part));
      const [[x1, y1], [x2, y2]] = [end(2), end(1)];
      const label = { class: `tinted c${j} ${anchor}`, x: x1 + dx, y: y1 + dy };
      const beyond = 7 / Math.hypot(x1 - x2, y1 - y2);
      const tick = { x2: x1 + beyond * (x1 - x2), y2: y1 + beyond * (y1 - y2) };
      return [
        svg("line", { class: "grid", x1, y1, x2, y2 }),
        svg("line", { class: `tick c${j}`, x1, y1, ...tick }),
        (steps < 7 || index % 2 === 1) &&
          svg("text", label, percent(floors[j] + side * part, step)),
      ];
    }),
  );
}

function locator({ floors, side }) {
  const box = { x: 22, y: 22, width: 60, height: 52 };
  const corners = CORNERS.map((corner) => corner.map((part, j) => floors[j] + side * part));
  return [
    svg("polygon", { class: "rule", points: outline(CORNERS, box) }),
    svg("polygon", { class: "window", points: outline(corners, box) }),
    svg("text", { x: 52, y: 90 }, "close-up"),
  ];
}

/** `marks` are [shares, label] pairs. With `zoom`, a narrow density fills the plot. */
export function triangle({ id, categories, alpha, marks, zoom, label }) {
  const frame = zoom ? closeUp(alpha) : WHOLE;
  const { floors, side } = frame;
  const names = [
    [200, 20, "middle"],
    [22, 328, "start"],
    [378, 328, "end"],
  ];
  return svg(
    "svg",
    { class: "figure triangle", viewBox: "0 0 400 334", role: "img", "aria-label": label },
    grid(frame),
    svg(
      "mask",
      { id },
      svg("image", { ...BOX, href: shading(alpha, floors, side), preserveAspectRatio: "none" }),
    ),
    svg("polygon", { class: "density", points: outline(CORNERS), mask: `url(#${id})` }),
    svg("polygon", { class: "rule", points: outline(CORNERS) }),
    names.map(([x, y, anchor], j) =>
      svg("text", { class: `strong tinted c${j} ${anchor}`, x, y }, clipped(categories[j], 20)),
    ),
    side < 1 && locator(frame),
    marks.map(([shares, text]) => {
      const [x, y] = position(shares.map((share, j) => (share - floors[j]) / side));
      return [
        svg("circle", { class: "pin", cx: x, cy: y, r: 3.5 }),
        text && svg("text", { class: "strong haloed", x: x + 11, y: y + 4.5 }, text),
      ];
    }),
  );
}
