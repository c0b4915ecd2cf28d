// Today against yesterday.

/** @import { Context, Day } from "./types" */
import { facts, find, html, svg, update } from "./dom.js";
import { change, exact, isBasis, known, remarkOn } from "./format.js";
import { link } from "./state.js";
import { clock, date, daysBefore, weekday } from "./time.js";

export const FLOWS = /** @type {const} */ ([
  { name: "put", title: "In", stat: "BROKER_PUT_NUMS_WITHOUT_SYSTEM_TOPIC" },
  { name: "get", title: "Out", stat: "BROKER_GET_NUMS_WITHOUT_SYSTEM_TOPIC" },
]);

/** Today and yesterday, each up to the present minute's wall time. @param {Context} context @param {string} stat */
async function soFar(context, stat) {
  const { now } = context.info;
  if (clock(now) === "00:00") return null;
  const morning = (/** @type {number} */ daysAgo) => ({ from: daysBefore(now, daysAgo).slice(0, 10), to: daysBefore(now, daysAgo) });
  const [today, before] = await Promise.all([0, 1].map((daysAgo) => context.ask("history", { stat, ...morning(daysAgo) })));
  const [sum, sumBefore] = [today, before].map(({ total, caveat }) => known(total.sum ?? null, caveat));
  return { sum, before: { sum: sumBefore, isBasis: isBasis(before) } };
}

/** A bar for each day, which links to that day. @param {Day[]} days @param {"put" | "get"} name */
function week(days, name) {
  const highest = Math.max(1, ...days.map((day) => day[name] ?? 0));
  return html("div.week", {}, ...days.map((day) => {
    const value = known(day[name], day[`${name}_caveat`]);
    const remark = remarkOn(day, day[`${name}_caveat`]);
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
  update(find("#today .body"), ...FLOWS.map(({ name, title }, index) => {
    const both = sums[index];
    const remarks = Object.entries({ Today: today, Yesterday: yesterday }).flatMap(([when, day]) => {
      const remark = day && remarkOn(day, day[`${name}_caveat`]);
      return remark ? [`${when}: ${remark}.`] : [];
    });
    const on = (/** @type {Day | undefined} */ day) => exact(day && known(day[name], day[`${name}_caveat`]));
    return html("article.card.flow", { class: name },
      html("div", {},
        html("h3", {}, title),
        html("p.headline", {}, html("span.figure", {}, on(today)), both?.before.isBasis && change(both.sum, both.before.sum)),
        facts([[`Yesterday by ${clock(now)}`, exact(both?.before.sum)], ["All of yesterday", on(yesterday)]])),
      week(days, name),
      remarks.length > 0 && html("p.note", {}, remarks.join(" ")));
  }));
}
