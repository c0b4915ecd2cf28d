// How the brokers and the store are doing, and a node's runtime table.

/** @import { Broker, Context, Health } from "./types" */
import { ask } from "./api.js";
import { card, facts, field, find, html, offer, table, update } from "./dom.js";
import { UNKNOWN, bytes, exact } from "./format.js";
import { link } from "./state.js";
import { ago } from "./time.js";

/** @param {"good" | "idle" | "bad"} level @param {string} text */
const status = (level, text) => html("span.status", { class: level }, text);

/** A row for each node of a collected broker, and one row for any other broker. @param {Broker[]} brokers */
function nodesOf(brokers) {
  return brokers.flatMap((broker) => (broker.nodes.length > 0 ? broker.nodes : [null]).map((node) => {
    const seen = node ? node.last_poll : broker.last_seen;
    const isFresh = broker.reporting;
    const failure = node && node.state !== "ok" ? node.state : "";
    return {
      broker, node, seen,
      id: [broker.cluster, broker.name, node?.broker_id].join("/"),
      level: /** @type {"good" | "idle" | "bad"} */ (failure && failure !== "gone" ? "bad" : isFresh && !failure ? "good" : "idle"),
      state: failure || (isFresh ? "observed" : seen ? "silent" : "not yet observed"),
    };
  }));
}

/** @param {Context} context */
const inScope = ({ brokers, state }) =>
  nodesOf(brokers.filter(({ name, cluster }) => (!state.broker || name === state.broker) && (!state.cluster || cluster === state.cluster)));

const BLINDNESS = { name_server: "No brokers from", broker: "Cannot poll", sender: "No events from" };

/** The one line in the masthead. It says what `/health` says, and nothing else. @param {Health} health */
export function verdict({ status: state, blind, blind_sources: count, folded_records: folded, refused_records: refused }) {
  if (state !== "ok") return status("bad", "Store degraded");
  if (blind.length > 0) return status("bad", `${BLINDNESS[blind[0].kind]} ${blind[0].name}${count > 1 ? `, and ${count - 1} more` : ""}`);
  const losses = [folded > 0 && `${exact(folded)} folded`, refused > 0 && `${exact(refused)} refused`].filter(Boolean);
  return losses.length > 0 ? status("idle", `Healthy; records: ${losses.join(", ")}`) : status("good", "Healthy");
}

/** Every figure of `/health`, whichever features added it. @param {object} figures @param {string} now @returns {string[][]} */
function describe(figures, now, prefix = "") {
  return Object.entries(figures).flatMap(([name, value]) => {
    const label = `${prefix}${name}`.replaceAll("_", " ");
    if (value === null) return [];
    if (typeof value === "object") return describe(value, now, `${label}: `);
    const isBytes = name.endsWith("_bytes");
    const text = typeof value === "number" ? (isBytes ? bytes : exact)(value) : /^\d{4}-\d\d-\d\dT\S+$/.test(value) ? ago(value, now) : String(value);
    return [[label.replace(/ bytes$/, " size").replace(/^./, (first) => first.toUpperCase()), text]];
  });
}

/** @param {Health} health @param {string} now @param {string[][]} more */
function storeCard({ status: state, cause, notes, blind, ...figures }, now, more) {
  return html("article.card", { id: "store" },
    html("header", {}, html("h3", {}, "Store"), html("span.total", {}, status(state === "ok" ? "good" : "bad", state))),
    cause !== null && html("p.problem", {}, cause),
    ...blind.map(({ name, reason }) => html("p.problem", {}, `${name}: ${reason}`)),
    facts([...describe(figures, now), ...more]),
    ...notes.map((note) => html("p.note", {}, note)));
}

/** @param {Context} context */
export async function showHealth(context) {
  const { health, info } = context;
  const nodes = inScope(context).sort((a, b) => Number(b.level === "bad") - Number(a.level === "bad"));
  const isCollected = nodes.some(({ node }) => node);
  const rows = nodes.map(({ broker, node, seen, level, state }) => [
    html("div", {}, html("a", { href: link({ cluster: broker.cluster, broker: broker.name, node: "" }) }, broker.name),
      node && html("span.quiet", {}, ` ${node.role} ${node.broker_id} · ${node.address}`), node?.reason && html("p.note", {}, node.reason)),
    broker.cluster, status(level, state),
    ...(isCollected ? [node?.version ?? UNKNOWN, exact(node?.restarts)] : [ago(broker.first_seen, info.now)]),
    ago(seen, info.now),
  ]);
  const middle = isCollected ? [["Version", "wide"], ["Restarts", "number wide"]] : [["First seen", "number wide"]];
  const columns = [["Broker", "name"], ["Cluster", "wide"], ["State", ""], ...middle, ["Last seen", "number"]];
  update(find("#health .body"),
    card("Brokers", "", rows.length > 0 ? html("div.scroller", {}, table(columns, rows)) : html("p.nothing", {}, "No broker has been seen.")),
    storeCard(health, info.now, [["Minutes kept", info.keep_minutes], ["Hours kept", info.keep_hours], ["Days kept", info.keep_days]]));
}

/** Rounds RocketMQ's long decimals, and separates a rate's three windows. @param {string} value */
function legible(value) {
  const parts = value.split(" ");
  const isDecimals = parts.every((part) => /^\d+\.\d+(E-?\d+)?$/.test(part));
  return isDecimals ? parts.map((part) => exact(Number(part))).join(" · ") : value;
}

/** @param {Context} context */
export async function showRuntime(context) {
  const nodes = inScope(context);
  const chosen = nodes.find(({ id }) => id === context.state.node) ?? nodes[0];
  const body = find("#runtime .body");
  field("#node").hidden = nodes.length < 2;
  if (!chosen) return update(body);
  offer(field("#node"), nodes.map(({ id, broker, node }) => [id, `${broker.name}${node ? ` ${node.role} ${node.broker_id}` : ""} · ${broker.cluster}`]), chosen.id);
  const broker = { cluster: chosen.broker.cluster, broker: chosen.broker.name };
  const { table: values, at } = await ask("runtime", { ...broker, broker_id: chosen.node?.broker_id }, context.signal);
  update(body, card(broker.broker, at ? `as it described itself ${ago(at, context.info.now)}` : "gave no table, so these are its daily totals alone",
    facts(Object.entries(values).map(([key, value]) => [key, html("span", { title: value }, legible(value))])),
    at !== null && html("footer", {}, html("a", { href: link({ ...broker, among: "RUNTIME", q: "", after: "" }), "data-focus": "#search" }, "History of these values →"))));
}
