// The pickers, links and keys. Each changes the URL, and is set from it.

/** @import { Broker, Context, State } from "./types" */
import { download, explain } from "./api.js";
import { field, find, html, offer, say, update } from "./dom.js";
import { SORTS } from "./keys.js";
import { DEFAULT_RANGE, RANGES } from "./range.js";
import { current, go, link } from "./state.js";

const TYPING_PAUSE_MS = 200;

/** @type {string[]} */
let stats = [];
let statsAskedAt = -Infinity;
/** Counting every stat's keys is costly in a large store, and stats rarely appear. */
const STATS_LIFE_MS = 300_000;

/** @param {string} label @param {Partial<State>} changes @param {boolean} isChosen */
const segment = (label, changes, isChosen) => html("a", { href: link(changes), "aria-current": isChosen && "true" }, label);

/** @param {State} state */
function offerStats({ among }) {
  const names = new Set([...stats, among].filter(Boolean));
  offer(field("#among"), [["", "Topics and groups"], ...[...names].map((name) => [name, name])], among);
}

/** Called when the URL changes but not on a refresh, so that a refresh leaves typed text alone. @param {State} state */
export function showControls(state) {
  const range = state.from ? "" : (RANGES.find(({ name }) => name === state.range)?.name ?? DEFAULT_RANGE);
  update(find("#ranges"),
    ...RANGES.map(({ name, label }) => segment(label, { range: name === DEFAULT_RANGE ? "" : name, from: "", to: "" }, name === range)),
    html("button", { type: "button", id: "choose", "aria-current": !range && "true" }, "Custom"));
  update(find("#sorts"), ...SORTS.map(([sort, label]) => segment(label, { sort, q: "", among: "", after: "" }, sort === state.sort && !state.q && !state.among)));
  find("#custom").hidden = !state.from;
  field("#from").value = state.from;
  field("#to").value = state.to;
  if (field("#search").value !== state.q) field("#search").value = state.q;
  offerStats(state);
}

/** The value of an option. It is JSON, because a name can hold any separator. @param {string} cluster @param {string} broker */
const scope = (cluster, broker) => JSON.stringify([cluster, broker]);

/** @param {State} state @param {Broker[]} brokers */
export function offerBrokers(state, brokers) {
  const clusters = [...new Set(brokers.map(({ cluster }) => cluster))];
  const options = [[scope("", ""), "All brokers"], ...clusters.flatMap((cluster) => [
    ...(clusters.length > 1 ? [[scope(cluster, ""), `All of ${cluster}`]] : []),
    ...brokers.filter((broker) => broker.cluster === cluster).map(({ name }) => [scope(cluster, name), clusters.length > 1 ? `${name} · ${cluster}` : name]),
  ])];
  const chosen = scope(state.cluster, state.broker);
  if (!options.some(([value]) => value === chosen)) options.push([chosen, state.broker || state.cluster]);
  offer(field("#broker"), options, chosen);
  field("#broker").hidden = options.length === 1;
}

/** @param {Context} context */
export async function loadStats({ ask, state }) {
  if (performance.now() - statsAskedAt < STATS_LIFE_MS) return;
  stats = (await ask("stats", { cluster: "", broker: "" })).stats.map(({ stat }) => stat);
  statsAskedAt = performance.now();
  offerStats(state);
}

/** @param {MouseEvent} event */
function click(event) {
  const target = event.target instanceof Element ? event.target.closest("a, button") : null;
  if (!(target instanceof HTMLElement)) return;
  const href = target.getAttribute("href");
  if (href?.startsWith("?") && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    const { focus } = target.dataset;
    go(href);
    if (focus) find(focus).focus();
  } else if (target.id === "choose") {
    const form = find("#custom");
    form.hidden = false;
    field("#from").value ||= form.dataset.from ?? "";
    field("#to").value ||= form.dataset.to ?? "";
    field("#from").focus();
  } else if (target.dataset.download) {
    download(target.dataset.download, target.dataset.file ?? "").catch((error) => say(find("#traffic > .problem"), `The download failed. ${explain(error)}`));
  }
}

export function listen() {
  document.addEventListener("click", click);
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement || !field("#search").offsetParent) return;
    event.preventDefault();
    field("#search").focus();
  });
  field("#broker").addEventListener("change", () => {
    const [cluster, broker] = JSON.parse(field("#broker").value);
    go(link({ cluster, broker, node: "", after: "" }));
  });
  field("#node").addEventListener("change", () => go(link({ node: field("#node").value })));
  field("#among").addEventListener("change", () => go(link({ among: field("#among").value, q: field("#search").value, after: "" })));
  find("#custom").addEventListener("submit", (event) => {
    event.preventDefault();
    go(link({ range: "", from: field("#from").value, to: field("#to").value }));
  });
  let typing = 0;
  addEventListener("popstate", () => clearTimeout(typing));
  field("#search").addEventListener("input", () => {
    clearTimeout(typing);
    // A search is one step of the history, however many keys it took.
    const search = () => go(link({ q: field("#search").value, after: "" }), current().q ? "replaceState" : "pushState");
    typing = window.setTimeout(search, TYPING_PAUSE_MS);
  });
}
