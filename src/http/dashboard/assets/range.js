// The stretch of time that the charts and rankings show, and the one that it is compared with.

/** @import { Context } from "./types" */
import { DAY, daysBefore, wall } from "./time.js";

export const DEFAULT_RANGE = "day";
export const RANGES = [
  { name: "hour", label: "Hour", from: "-1h", days: 1, title: "last hour" },
  { name: "day", label: "Day", from: "-24h", days: 1, title: "last 24 hours" },
  { name: "week", label: "Week", from: "-7d", days: 7, title: "last 7 days" },
  { name: "month", label: "Month", from: "-30d", days: 30, title: "last 30 days" },
];

const LONGEST_COMPARISON = 366;

/** @param {Context} context */
export function rangeOf({ state, info }) {
  const isCustom = state.from !== "";
  const preset = RANGES.find(({ name }) => name === state.range) ?? RANGES[1];
  const length = Math.ceil((wall(state.to || info.now) - wall(state.from)) / DAY) || 1;
  const days = isCustom ? Math.max(1, Math.min(LONGEST_COMPARISON, length)) : preset.days;
  return {
    isCustom,
    parameters: isCustom ? { from: state.from, to: state.to } : { from: preset.from, to: "now" },
    title: isCustom ? "chosen range" : preset.title,
    days,
    earlierTitle: days === 1 ? "day before" : `${days} days before`,
    /** @param {{from: string, to: string}} used The range that the server echoed. */
    earlier: (used) => ({ from: daysBefore(used.from, days), to: daysBefore(used.to, days) }),
  };
}
