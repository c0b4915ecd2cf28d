// Today against yesterday.

/** @import { Context, Day } from "./types" */
import { facts, find, html, svg, update } from "./dom.js";
import { caveat, change, covered, exact, known } from "./format.js";
import { precedent } from "./range.js";
import { link } from "./state.js";
import { clock, date, daysBefore, unix, weekday } from "./time.js";

export const FLOWS = /** @type {const} */ ([
  { name: "put", title: "In", stat: "BROKER_PUT_NUMS_WITHOUT_SYSTEM_TOPIC" },
  { name: "get", title: "Out", stat: "BROKER_GET_NUMS_WITHOUT_SYSTEM_TOPIC" },
]);

/** The most clusters, which are these stats' keys. */
const CLUSTERS = 1_000;

/** Today and yesterday, each up to the present minute's wall time. @param {Context} context @param {string} stat */
async function soFar(context, stat) {
  const { now } = context.info;
  if (clock(now) === "00:00") return null;
  const morning = (/** @type {number} */ daysAgo) => ({ from: daysBefore(now, daysAgo).slice(0, 10), to: daysBefore(now, daysAgo) });
  const [top, before] = await Promise.all([context.ask("top", { stat, ...morning(0), limit: CLUSTERS }), precedent(context, stat, morning(1))]);
  return { sum: known(top.keys.reduce((total, { sum }) => total + (sum ?? 0), 0), top), before };
}

/** A bar for each day, which links to that day. @param {Day[]} days @param {"put" | "get"} name @param {string} now */
function week(days, name, now) {
  const highest = Math.max(1, ...days.map((day) => day[name] ?? 0));
  return html("div.week", {}, ...days.map((day) => {
    const value = known(day[name], day);
    const remark = caveat(day, unix(now) - unix(day.start));
    const label = `${date(day.start)}: ${exact(value)}${remark && ` (${remark})`}`;
    const share = Math.max(2, ((value ?? 0) / highest) * 100);
    const href = link({ range: "", from: day.start.slice(0, 16), to: daysBefore(day.start, -1) });
    return html("a", { href, title: label, "aria-label": label, class: remark && "incomplete" },
      svg("svg", { "aria-hidden": "true" }, value !== null && svg("rect", { y: `${100 - share}%`, height: `${share}%`, width: "100%", rx: 2 })),
      weekday(day.start).slice(0, 2));
  }));
}

/** @param {Context} context */
export async function showToday(context) {
  const { now } = context.info;
  const [{ days }, ...sums] = await Promise.all([
    context.ask("daily", { to: now.slice(0, 10) }),
    ...FLOWS.map(({ stat }) => soFar(context, stat)),
  ]);
  const [today, yesterday] = [days.at(-1), days.at(-2)];
  const remarks = Object.entries({ Today: today, Yesterday: yesterday }).flatMap(([title, day]) => {
    if (!day) return [];
    const remark = covered(day) === 0 && (day.put || day.get) ? "not fully observed" : caveat(day, unix(now) - unix(day.start));
    return remark ? [`${title}: ${remark}.`] : [];
  });
  update(find("#today .body"), ...FLOWS.map(({ name, title }, index) => {
    const both = sums[index];
    const on = (/** @type {Day | undefined} */ day) => exact(day && known(day[name], day));
    return html("article.card.flow", { class: name },
      html("div", {},
        html("h3", {}, title),
        html("p.headline", {}, html("span.figure", {}, on(today)), both?.before.isBasis && change(both.sum, both.before.sum)),
        facts([[`Yesterday by ${clock(now)}`, exact(both?.before.sum)], ["All of yesterday", on(yesterday)]])),
      week(days, name, now),
      remarks.length > 0 && html("p.note", {}, remarks.join(" ")));
  }));
}
