// The history section: the flows in and out, or one series.

/** @import { Context, History, Point, Sample } from "./types" */
import { queryString, unlessMissing } from "./api.js";
import { Chart } from "./chart.js";
import { find, html, update } from "./dom.js";
import { UNKNOWN, amount, covered, known, remarkOn, unitOf } from "./format.js";
import { rangeOf } from "./range.js";
import { DAY, clock, date, moment, unix, wall, weekday } from "./time.js";
import { FLOWS } from "./today.js";

/** A bucket younger than this has no steady rate yet. */
const SETTLING_SECONDS = 10;

/** A gauge's peak, or a counter's rate. @param {History} history @param {Point} point @param {number} elapsed */
function level({ kind }, point, elapsed = point.seconds) {
  if (kind === "gauge") return amount(point);
  const sum = known(amount(point), point.caveat);
  return sum === null ? null : sum / Math.max(1, covered(point), Math.min(elapsed, point.seconds));
}

/** @param {Point} point @returns {Sample["quality"]} */
const qualityOf = ({ caveat }) => (caveat === "unknown" || caveat === "pending" ? "unobserved" : (caveat ?? "observed"));

/** @param {string} text */
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

class Panel {
  #header = html("header");
  #footer = html("footer");

  /** @param {string} name */
  constructor(name) {
    this.chart = new Chart(`chart-${name}`);
    this.element = html("article.card", { class: name }, this.#header, this.chart.element, this.#footer);
  }

  /** @param {Context} context @param {string} title @param {string} stat @param {string} [key] */
  async load(context, title, stat, key) {
    const { state, info: { now } } = context;
    const range = rangeOf(context);
    const history = await context.ask("history", { stat, key, ...range.parameters });
    const earlier = history.points.length === 0 ? null
      : await context.ask("history", { stat, key, step: history.step, ...range.earlier(history) }).catch(unlessMissing);
    const overlay = new Map(earlier?.points.map((point) => [wall(point.start) + range.days * DAY, level(history, point)]));

    const unit = unitOf(stat, key);
    const isGauge = history.kind === "gauge";
    const format = (/** @type {number} */ value) => `${unit.brief(value)}${isGauge ? "" : "/s"}`;
    const write = (/** @type {number | null} */ value) => (value === null ? UNKNOWN : isGauge ? unit.full(value) : format(value));
    const samples = history.points.flatMap((point) => {
      const { start, seconds } = point;
      const elapsed = unix(now) - unix(start);
      if (elapsed < SETTLING_SECONDS || point.caveat === "pending") return [];
      const value = level(history, point, elapsed);
      const before = overlay.get(wall(start)) ?? null;
      const remark = isGauge && value === null && covered(point) > 0 ? "no reading" : remarkOn(point, point.caveat);
      /** @type {[string, string][]} */
      const lines = [[isGauge ? "Peak" : "Rate", write(value)], [capital(range.earlierTitle), write(before)]];
      if (!isGauge) lines.unshift([capital(unit.name), unit.full(value === null ? null : amount(point))]);
      if (remark) lines.push([capital(remark), ""]);
      const when = `${weekday(start)} ${date(start)} ${history.step === "day" ? start.slice(0, 4) : clock(start)}`;
      return [{ start, seconds, value, before, quality: qualityOf(point), title: when + (elapsed < seconds ? ", so far" : ""), lines }];
    });

    const total = unit.full(known(amount(history.total), history.caveat));
    const measure = isGauge ? `${unit.name}, peak of each ${history.step}` : `${unit.name} a second, by ${history.step}`;
    const csv = queryString({ stat, key, cluster: state.cluster, broker: state.broker, from: history.from, to: history.to, step: history.step, format: "csv" });
    const file = `${[stat, key, history.from.slice(0, 10)].filter(Boolean).join("-").replace(/[^\p{L}\p{N}@.-]+/gu, "_").slice(0, 120)}.csv`;
    update(this.#header, html("h3", {}, title), html("span.quiet", {}, measure), html("span.total", {}, html("span.quiet", {}, isGauge ? "peak " : "total "), total));
    const has = (/** @type {Sample["quality"]} */ quality) => samples.some((sample) => sample.quality === quality);
    update(this.#footer,
      html("span.legend", {},
        html("span.now", {}, range.isCustom ? `${moment(history.from, now)} – ${moment(history.to, now)}` : capital(range.title)),
        samples.some(({ before }) => before !== null) && html("span.before", {}, capital(range.earlierTitle)),
        has("estimated") && html("span.estimated", {}, "Estimated"),
        has("partial") && html("span.partial", {}, "Partly observed"),
        has("unobserved") && html("span.unobserved", {}, isGauge ? "No reading" : "Not observed")),
      history.points.length > 0 && html("button", { type: "button", "data-download": `api/v1/history${csv}`, "data-file": file, "aria-label": `Download CSV: ${title}` }, "CSV"));
    this.chart.show({ samples, format, base: unit.base }, `${title}, ${measure}`);
    return history;
  }
}

const flows = FLOWS.map(({ name }) => new Panel(name));
const single = new Panel("single");

/** @param {Context} context */
export async function showTraffic(context) {
  const { stat, key } = context.state;
  const panels = stat ? [single] : flows;
  const [history] = await Promise.all(stat
    ? [single.load(context, key || "All keys", stat, key)]
    : FLOWS.map((flow, index) => flows[index].load(context, flow.title, flow.stat)));
  const charts = find("#charts");
  if (charts.firstChild !== panels[0].element) charts.replaceChildren(...panels.map(({ element }) => element));
  // Choosing a range starts from the one on show.
  find("#custom").dataset.from = history.from.slice(0, 16);
  find("#custom").dataset.to = history.to.slice(0, 16);
}
