// The head of one series' page: its name, its windows and links to related stats.

/** @import { Context, State, Window } from "./types" */
import { facts, find, html, update } from "./dom.js";
import { UNKNOWN, amount, exact, known, unitOf } from "./format.js";
import { link } from "./state.js";
import { ago, clock, moment } from "./time.js";

/** Stats that share their keys. */
const RELATIVES = [
  { TOPIC_PUT_NUMS: "Messages in", TOPIC_PUT_SIZE: "Bytes in" },
  { GROUP_GET_NUMS: "Messages out", GROUP_GET_SIZE: "Bytes out", GROUP_LAG: "Lag" },
];

/** @param {string} title @param {string} remark @param {string} figure @param {string[][]} details */
const tile = (title, remark, figure, details) =>
  html("article.card", {}, html("header", {}, html("h3", {}, title), html("span.quiet", {}, remark)), html("p.figure", {}, figure), facts(details));

/** @param {State} state */
export function showSeriesTitle({ stat, key }) {
  const relatives = Object.entries(RELATIVES.find((stats) => Object.hasOwn(stats, stat)) ?? {});
  update(find("#series-title"),
    html("a", { href: link({ stat: "", key: "" }) }, "← Overview"),
    html("div.heading", {},
      html("h1", { tabindex: -1 }, key || "All keys"),
      html("code.quiet", {}, stat),
      relatives.length > 0 && html("nav.segments", { "aria-label": "Stat" },
        ...relatives.map(([name, label]) => html("a", { href: link({ stat: name }), "aria-current": name === stat && "true" }, label)))));
}

/** @param {Context} context */
export async function showSeries({ ask, state: { stat, key }, info: { now } }) {
  const body = find("#series .body");
  const [series] = key ? (await ask("series", { stat, prefix: key, limit: 1 })).series : [];
  // The history below explains a missing key, and names the nearest ones.
  if (series?.key !== key) return update(body);
  const unit = unitOf(stat, key);
  const since = `since ${moment(series.first_seen, now)}`;
  if ("last" in series) {
    return update(body,
      tile("Last reading", ago(series.last_at ?? null, now), unit.full(series.last ?? null), [["Unit", unit.name]]),
      tile("Highest", since, unit.full(amount(series)), [["Readings", exact(series.times)]]));
  }
  const { minute, hour, day, total } = await ask("windows", { stat, key });
  /** @param {string} title @param {Window | null} window */
  const windowTile = (title, window) => {
    if (!window) return tile(title, "expired", UNKNOWN, []);
    if (window.start === window.end) return tile(title, "not yet complete", UNKNOWN, []);
    if (known(window.sum, window.caveat) === null) return tile(title, `to ${clock(window.end)}: not observed`, UNKNOWN, []);
    return tile(title, `to ${clock(window.end)}${window.caveat ? `: ${window.caveat}` : ""}`, unit.full(window.sum), [["Per second", unit.full(window.tps)], ["Per call", unit.full(window.avgpt)]]);
  };
  update(body, windowTile("Minute", minute), windowTile("Hour", hour), windowTile("Day", day),
    tile("All time", since, unit.full(amount(total)), [["Calls", exact(total.times)]]));
}
