// Wires the controls, and keeps the page refreshed.

import * as api from "./api.js";
import { html, offer, show } from "./dom.js";
import { findings, totals } from "./findings.js";
import { keyCards } from "./key.js";
import { keyList, orders } from "./keys.js";
import { adjust, link, place } from "./place.js";
import { report } from "./status.js";
import { gather } from "./view.js";

const PAUSE_MS = 1000;
const FIRST_ROWS = 12;
const part = (id) => document.getElementById(id);

let streams = null;
let view = null;
let cursors = []; // of the pages that led to this one
let rows = FIRST_ROWS;
let turn = 0;
let timer;

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  const began = performance.now();
  let failure = null;
  try {
    streams ??= await api.streams();
    const here = place();
    const stream = here.stream || streams[0];
    show(
      part("streams"),
      streams.map((name) => tab(name, stream)),
    );
    if (!here.stream) history.replaceState(null, "", link({ stream }));
    const next = await gather(place(), cursors.at(-1) ?? "", view);
    if (mine !== turn) return; // the user has moved on
    view = next;
    draw();
  } catch (error) {
    if (!(error instanceof api.Refusal)) reportError(error);
    if (mine !== turn) return;
    failure = error;
    streams = null; // a worker that comes back may have others
  }
  report(failure, view?.summary.stream === place().stream);
  if (failure?.status === 401 || document.hidden) return;
  // Slow answers mean a busy worker, so the page asks less often.
  timer = setTimeout(
    refresh,
    Math.min(Math.max(PAUSE_MS, 4 * (performance.now() - began)), 10_000),
  );
}

const tab = (stream, current) =>
  html("a", { href: link({ stream }, {}), "aria-current": stream === current && "page" }, stream);

function draw() {
  const { summary, posterior } = view;
  document.title = [posterior?.key, summary.stream, "dirichlet-stream"].filter(Boolean).join(" · ");
  show(part("totals"), totals(summary));
  offer(part("order"), orders(view), view.order);
  part("order").disabled = Boolean(view.search);
  show(part("keys"), keyList(view, cursors.length));
  show(part("key"), keyCards(view, rows));
  show(part("findings"), findings(summary));
}

const actions = {
  next: () =>
    view.page.cursor && cursors.at(-1) !== view.page.cursor && cursors.push(view.page.cursor),
  previous: () => cursors.pop(),
  more: () => (rows *= 4),
  fewer: () => (rows = FIRST_ROWS),
};

document.addEventListener("click", ({ target }) => {
  const action = actions[target.closest("[data-action]")?.dataset.action];
  if (!action) return;
  action();
  refresh();
});

const listing = ({ stream, search, order, category }) =>
  JSON.stringify([stream, search, order, ["mean", "lower"].includes(order) && category]);

addEventListener("hashchange", ({ oldURL }) => {
  if (listing(place(new URL(oldURL))) !== listing(place())) cursors = [];
  if (document.activeElement !== part("search")) part("search").value = place().search ?? "";
  refresh();
});

part("search").addEventListener("input", ({ target }) => adjust({ search: target.value }));

part("find").addEventListener("submit", (event) => {
  event.preventDefault();
  part("keys").querySelector("a")?.focus();
});

part("order").addEventListener("change", ({ target }) =>
  adjust({ order: target.value, category: place().category ?? view.category }),
);

part("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  api.keepToken(part("token").value.trim());
  part("token").value = "";
  refresh();
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "/" && !target.matches("input, select")) {
    part("search").focus();
  } else if (["ArrowDown", "ArrowUp"].includes(key) && target.matches("#search, #keys a")) {
    const stops = [part("search"), ...part("keys").querySelectorAll("a")];
    stops[stops.indexOf(target) + (key === "ArrowDown" ? 1 : -1)]?.focus();
  } else {
    return;
  }
  event.preventDefault();
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());

part("search").value = place().search ?? "";
refresh();
