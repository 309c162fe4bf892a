// A three-category Dirichlet density, as an image whose opacity rises with it in bands.

const [WIDTH, HEIGHT] = [400, 346];
const BANDS = 7;
const drawn = new Map();

/** The image covers the triangle of shares at or above `floors`, with the first at the top. */
export function shading(alpha, floors, side) {
  const id = [...alpha, ...floors, side].join();
  if (drawn.size > 8) drawn.clear();
  if (!drawn.has(id)) drawn.set(id, paint(logDensities(alpha, floors, side)));
  return drawn.get(id);
}

function logDensities(alpha, floors, side) {
  // Below 1, a parameter makes the density infinite at an edge, which would outshine all else.
  const margins = alpha.map((a) => (a < 1 ? 0.02 : 1e-4));
  const term = (j, part) =>
    (alpha[j] - 1) * Math.log(floors[j] + side * Math.max(part, margins[j]));
  const logs = new Float64Array(WIDTH * HEIGHT).fill(-Infinity);
  for (let row = 0; row < HEIGHT; row++) {
    const top = 1 - (row + 0.5) / HEIGHT;
    const first = term(0, top);
    for (let column = 0; column < WIDTH; column++) {
      const right = (column + 0.5) / WIDTH - top / 2;
      const left = 1 - top - right;
      if (left >= 0 && right >= 0)
        logs[row * WIDTH + column] = first + term(1, left) + term(2, right);
    }
  }
  return logs;
}

function paint(logs) {
  const peak = logs.reduce((a, b) => Math.max(a, b));
  const image = new ImageData(WIDTH, HEIGHT);
  image.data.fill(255);
  // The root keeps the tails in sight.
  const levels = logs.map((log) => (BANDS - 0.01) * Math.exp((log - peak) / 2));
  levels.forEach((level, pixel) => {
    const slope = Math.hypot(level - levels[pixel - 1], level - levels[pixel - WIDTH]) || 1e-9;
    const band = Math.max(0, Math.floor(level) - 1 + Math.min(1, (level % 1) / slope));
    image.data[4 * pixel + 3] = 220 * (band / (BANDS - 1)) ** 1.2;
  });
  const canvas = Object.assign(document.createElement("canvas"), { width: WIDTH, height: HEIGHT });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas.toDataURL();
}
