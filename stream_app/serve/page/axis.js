// Round steps and ranges for axes of shares.

export function roundStep(least) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(least, 1e-8)));
  return unit * [1, 2, 5, 10].find((multiple) => multiple * unit >= least * (1 - 1e-9));
}

/** A round range within 0 to 1 that holds `from` to `to`. `at` maps it onto 0 to 1. */
export function axis(from, to, most = 5) {
  [from, to] = [Math.min(Math.max(from, 0), 1 - 1e-8), Math.min(to, 1)];
  const step = roundStep((to - from) / most);
  const first = Math.floor(from / step);
  const steps = Math.max(1, Math.ceil(to / step - 1e-9) - first);
  const ticks = Array.from({ length: steps + 1 }, (_, index) => (first + index) * step);
  const [low, high] = [ticks[0], ticks.at(-1)];
  return { low, high, step, ticks, at: (share) => (share - low) / (high - low) };
}
