// Which topics and groups lead, and the search for any other key.

/** @import { Context, TopKey } from "./types" */
import { unlessMissing } from "./api.js";
import { card, find, html, svg, table, update } from "./dom.js";
import { amount, change, exact, isBasis, known, remarkOn, unitOf } from "./format.js";
import { rangeOf } from "./range.js";
import { link } from "./state.js";
import { FLOWS } from "./today.js";
import { moment } from "./time.js";

export const SORTS = [["", "Largest"], ["rise", "Rising"], ["fall", "Falling"]];

const RANKED = 10;
const FOUND = 20;
const KINDS = [
  { stat: "TOPIC_PUT_NUMS", title: "Topics", column: "Topic", flow: FLOWS[0] },
  { stat: "GROUP_GET_NUMS", title: "Groups", column: "Topic@group", flow: FLOWS[1] },
];

/** @param {string} stat @param {string} key */
const keyLink = (stat, key) => html("a", { href: link({ stat, key }), title: key }, key);

/** A key's name, drawn over a bar that shows its figure. @param {string} stat @param {string} key @param {number} share */
const barred = (stat, key, share) =>
  html("div.barred", {}, svg("svg", { "aria-hidden": "true" }, svg("rect", { width: `${100 * share}%`, height: "100%", rx: 3 })), keyLink(stat, key));

/** @param {string} text */
const nothing = (text) => html("p.nothing", {}, text);

/** @param {Context} context @param {(typeof KINDS)[number]} kind */
async function ranking(context, { stat, title, column, flow }) {
  const range = rangeOf(context);
  const sort = SORTS.find(([name]) => name === context.state.sort)?.[0];
  const asked = { stat, ...range.parameters, limit: RANKED, topics: "counted" };
  const top = await context.ask("top", { ...asked, sort, compare: `${range.days}d` }).catch(unlessMissing) ?? await context.ask("top", asked);
  const earlier = top.compared;
  const isComparable = earlier !== undefined && isBasis(earlier) && known(1, top.caveat) !== null;
  const gain = (/** @type {TopKey} */ key) => (amount(key) ?? 0) - (key.before ?? 0);
  const size = (/** @type {TopKey} */ key) => (sort === "rise" ? gain(key) : sort === "fall" ? -gain(key) : (amount(key) ?? 0));
  const keys = sort ? top.keys.filter((key) => isComparable && key.before != null && size(key) > 0) : top.keys;
  const rows = keys.map((key) => [
    barred(stat, key.key, size(key) / Math.max(1, size(keys[0]))),
    sort ? `${sort === "rise" ? "+" : "−"}${exact(size(key))}` : exact(amount(key)),
    change(amount(key), isComparable ? (key.before ?? null) : null),
  ]);
  const remark = earlier ? remarkOn(earlier, earlier.caveat) : "";
  const why = known(0, top.caveat) === null ? "Nothing is known of this range." : !sort ? "No traffic in this range." : !isComparable ? "Too little is known of the earlier time to compare." : `Nothing ${sort === "rise" ? "rose" : "fell"}.`;
  const element = card(title, isComparable ? `${range.title}, against the ${range.earlierTitle}` : range.title,
    rows.length > 0 ? table([[column, "key"], [sort ? "Difference" : "Messages", "number"], ["Change", "number"]], rows) : nothing(why),
    remark !== "" && html("p.note", {}, `The ${range.earlierTitle}: ${remark}.`));
  element.classList.add(flow.name);
  return element;
}

/** @param {Context} context */
async function lag(context) {
  const range = rangeOf(context);
  const stat = "GROUP_LAG";
  // Long enough to hold a poll of every collected broker.
  const minutes = Math.max(5, ...context.brokers.map(({ poll_seconds }) => Math.ceil((poll_seconds ?? 0) / 60) + 1));
  const { keys } = await context.ask("top", { stat, limit: RANKED, ...(range.isCustom ? range.parameters : { from: `-${minutes}m`, to: "now" }) });
  const rows = keys.map(({ key, peak }) => [barred(stat, key, (peak ?? 0) / (keys[0].peak || 1)), exact(peak)]);
  const element = card("Lag", `peak in the ${range.isCustom ? range.title : `last ${minutes} minutes`}`,
    rows.length > 0 ? table([["Topic@group", "key"], ["Messages behind", "number"]], rows) : nothing("No group reported its lag."));
  element.classList.add("lag");
  return element;
}

/** @param {Context} context @param {string} stat @param {string} title */
async function matches({ ask, state, info }, stat, title) {
  const { series, next } = await ask("series", { stat, contains: state.q.trim(), after: state.after, limit: FOUND });
  const isGauge = series.some((found) => "last" in found);
  const rows = series.map((found) => [
    keyLink(stat, found.key),
    unitOf(stat).full(isGauge ? (found.last ?? null) : amount(found)),
    moment(found.first_seen, info.now),
  ]);
  return card(title, "in order of name",
    rows.length > 0 ? table([["Key", "key"], [isGauge ? "Last reading" : "All time", "number"], ["First seen", "number wide"]], rows) : nothing("No key matches."),
    html("footer", {}, state.after !== "" && html("a", { href: link({ after: "" }) }, "← First page"), next !== null && html("a", { href: link({ among: stat, after: next }) }, "Next page →")));
}

/** @param {Context} context */
export async function showKeys(context) {
  const { q, among } = context.state;
  const cards = among ? [matches(context, among, among)]
    : q.trim() ? KINDS.map(({ stat, title }) => matches(context, stat, title))
    : [...KINDS.map((kind) => ranking(context, kind)), lag(context)];
  update(find("#keys .body"), ...(await Promise.all(cards)));
}
