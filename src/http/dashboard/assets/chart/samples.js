// Turns a history into what a chart draws and reads out.

/** @import { Calendar, Entry, History, Point, Sample } from "../types" */
import { amount, covered, exact, known, orUnknown, percentiles, remarkOn } from "../format.js";
import { t } from "../text/language.js";
import { clock, day, namedDate, offset, unix } from "../time.js";

/** A bucket younger than this has no steady rate yet. */
const SETTLING_SECONDS = 10;

/** A gauge's peak, a histogram's 99th percentile, or a counter's rate. @param {History} history @param {Point} point */
function level({ kind }, point, elapsed = point.seconds) {
  if (kind === "gauge") return amount(point);
  if (kind === "histogram") return point.p99 ?? null;
  const sum = known(amount(point), point.caveat);
  return sum === null ? null : sum / Math.max(1, covered(point), Math.min(elapsed, point.seconds));
}

/** Time that some broker missed matters more than time that another estimated. @param {Point} point @returns {Sample["quality"]} */
function qualityOf({ caveat, unknown_seconds: missed }) {
  if (caveat === "unknown" || caveat === "pending") return "unobserved";
  return caveat && missed ? "partial" : (caveat ?? "observed");
}

/**
 * Looks up the earlier value for a point: the same wall time on the day that the calendar pairs with
 * its day. Of a repeated hour it takes the first pass, as the server does.
 * @param {History | null} earlier @param {Calendar} calendar
 */
function overlay(earlier, { periods }) {
  const paired = new Map(periods.map(({ start, before }) => [day(start), day(before)]));
  const within = (/** @type {string} */ start) => (earlier?.step === "day" ? "" : clock(start));
  // The overlay has no marks, so it leaves out what a gap has lowered. Dated events cover no time, and have no gaps to tell.
  const isLowered = (/** @type {Point} */ point) => qualityOf(point) === "partial" && earlier !== null && covered(earlier) > 0;
  const values = new Map(earlier?.points.toReversed().map((point) => [day(point.start) + within(point.start), isLowered(point) ? null : level(earlier, point)]));
  return (/** @type {string} */ start) => values.get(paired.get(day(start)) + within(start)) ?? null;
}

/**
 * @param {{history: History, earlier: History | null, calendar: Calendar, entries: Entry[], now: string}} answers
 * @param {ReturnType<typeof import("../format.js").unitOf>} unit
 * @returns {Sample[]}
 */
export function samplesOf({ history, earlier, calendar, entries, now }, unit) {
  const { points, step } = history;
  const isRate = history.kind === "counter";
  const write = (/** @type {number | null} */ value) => orUnknown(value, (it) => (isRate ? t.perSecond(unit.brief(it)) : unit.full(it)));
  const valueBefore = overlay(earlier, calendar);
  const clocksChange = step !== "day" && new Set(points.map(({ start }) => offset(start))).size > 1;
  const timed = entries.map((entry) => ({ at: unix(entry.at), entry }));
  return points.flatMap((point, index) => {
    const { start, seconds } = point;
    const begins = unix(start);
    const elapsed = unix(now) - begins;
    const isEarly = (isRate && elapsed < SETTLING_SECONDS) || point.caveat === "pending";
    const [value, before] = [isEarly ? null : level(history, point, elapsed), valueBefore(start)];
    const isPending = isEarly || (value === null && elapsed < seconds && index > 0);
    const happened = timed.filter(({ at }) => begins <= at && at < begins + seconds);
    // A figure that is still to come is no gap, so its bucket is left out, unless it has a mark to show, such as an alert that just fired.
    if (isPending && happened.length === 0) return [];
    const remark = !isRate && value === null && covered(point) > 0 ? t.noReading : remarkOn(point, point.caveat);
    /** @type {[string, string][]} */
    const lines = history.kind === "histogram" ? [[t.values, exact(known(point.times, point.caveat))], ...percentiles(point, unit.full)] : [[isRate ? t.rate : t.peak, write(value)]];
    lines.push([t.daysBefore(calendar.days), write(before)]);
    if (isRate) lines.unshift([t.count, orUnknown(value === null ? null : amount(point), unit.full)]);
    const when = step === "day" ? t.inYear(namedDate(start), start.slice(0, 4)) : `${namedDate(start)} ${clock(start)}`;
    return [{
      start, value, before, lines,
      end: points[index + 1]?.start ?? new Date((begins + seconds) * 1_000).toISOString(),
      quality: isPending ? "pending" : qualityOf(point),
      title: [when, clocksChange && offset(start), elapsed < seconds && t.soFar].filter(Boolean).join(" "),
      remark: isPending ? t.caveats.pending : remark,
      entries: happened.map(({ entry }) => t.message(entry)),
    }];
  });
}
