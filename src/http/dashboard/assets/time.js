// The API writes times in the store's zone, so their text is the store's wall clock. Reading that
// text as if it were UTC keeps the browser's zone, and its copy of the zone rules, out of it.

export const MINUTE = 60;
export const HOUR = 3_600;
export const DAY = 86_400;

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");

/** @param {string} time */
export const unix = (time) => Date.parse(time) / 1_000;

/** Seconds on the wall clock, to the minute. @param {string} time */
export const wall = (time) => Date.parse(`${time.slice(0, 16)}Z`) / 1_000;

/** The same wall time on an earlier day, as the API takes it. @param {string} time @param {number} days */
export const daysBefore = (time, days) => new Date((wall(time) - days * DAY) * 1_000).toISOString().slice(0, 16);

/** @param {string} time */
export const clock = (time) => time.slice(11, 16);

/** @param {string} time */
export const date = (time) => `${Number(time.slice(8, 10))} ${MONTHS[Number(time.slice(5, 7)) - 1]}`;

/** @param {string} time */
export const weekday = (time) => WEEKDAYS[new Date(wall(time) * 1_000).getUTCDay()];

/** Shows the year only if it is not the current year. @param {string} time @param {string} now */
export function moment(time, now) {
  const year = time.slice(0, 4);
  return `${date(time)}${now.startsWith(year) ? "" : ` ${year}`}, ${clock(time)}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 2 * MINUTE) return `${Math.max(0, seconds)} s`;
  if (seconds < 2 * HOUR) return `${Math.round(seconds / MINUTE)} min`;
  return seconds < 2 * DAY ? `${Number((seconds / HOUR).toFixed(1))} h` : `${Math.round(seconds / DAY)} days`;
}

/** @param {string | null} time @param {string} now */
export function ago(time, now) {
  if (!time) return "not yet";
  const seconds = unix(now) - unix(time);
  if (seconds < 5) return "just now";
  return seconds < HOUR ? `${duration(seconds)} ago` : moment(time, now);
}
