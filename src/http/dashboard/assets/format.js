// Numbers and their units. Null is unknown, and is never written as zero.

/** @import { Caveat, Coverage, Figure } from "./types" */
import { html } from "./dom.js";
import { duration } from "./time.js";

export const UNKNOWN = "–";

const EXACT = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number | null | undefined} value */
export const exact = (value) => (value == null ? UNKNOWN : EXACT.format(value));

/** @param {number} value */
export const short = (value) => SHORT.format(value);

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(6, Math.floor(Math.log2(Math.max(1, value)) / 10));
  const scaled = value / 1_024 ** power;
  return `${scaled < 100 ? short(scaled) : Math.round(scaled)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power]}`;
}

/** @param {Figure} figure */
export const amount = (figure) => figure.sum ?? figure.peak ?? null;

/** What a stat counts, as far as its name tells. @param {string} stat @param {string} key */
export function unitOf(stat, key = "") {
  const counted = (/** @type {string} */ name) => ({ name, base: 1_000, brief: short, full: exact });
  if (/^(TOPIC|GROUP|QUEUE|BROKER)_.*_SIZE$/.test(stat)) {
    return { name: "bytes", base: 1_024, brief: bytes, full: (/** @type {number | null} */ value) => (value === null ? UNKNOWN : bytes(value)) };
  }
  if (/^(TOPIC|GROUP|QUEUE|BROKER|SNDBCK|DLQ)_.*(NUMS|LAG)/.test(stat)) return counted("messages");
  if (/^(TOPIC|GROUP)_.*_(LATENCY|TIME)$/.test(stat)) return counted("milliseconds");
  return counted(stat === "RUNTIME" && key.includes("_milli") ? "thousandths" : "units");
}

/** A change, coloured by direction alone: more traffic is neither good nor bad. @param {number | null} now @param {number | null} before */
export function change(now, before) {
  if (now === null || before === null) return html("span.quiet", {}, UNKNOWN);
  if (now === before) return html("span.quiet", {}, "0%");
  if (before === 0) return html("span.rise", {}, "from 0");
  const percent = Math.abs(now / before - 1) * 100;
  const text = percent >= 1_000 ? `×${short(now / before)}` : `${now > before ? "+" : "−"}${percent.toFixed(percent < 100 ? 1 : 0)}%`;
  return html(now > before ? "span.rise" : "span.fall", {}, text);
}

/** @param {Coverage} coverage */
export const covered = (coverage) => coverage.observed_seconds + coverage.estimated_seconds;

/** A figure, or null where the server says that nothing is known of it. @param {number | null} value @param {Caveat} [caveat] */
export const known = (value, caveat) => (caveat === "unknown" || caveat === "pending" ? null : value);

/** A figure's caveat in words, or "". @param {Coverage} coverage @param {Caveat} [caveat] */
export function remarkOn(coverage, caveat) {
  if (!caveat) return "";
  if (caveat === "pending") return "not reported yet";
  if (caveat === "unknown") return "not observed";
  const { unknown_seconds: missing = 0, estimated_seconds: estimated } = coverage;
  const parts = [missing > 0 && `${duration(missing)} not observed`, estimated > 0 && `${duration(estimated)} estimated`];
  return (covered(coverage) > 0 && parts.filter(Boolean).join(", ")) || (caveat === "partial" ? "not fully observed" : caveat);
}

/**
 * Whether a change against an earlier stretch is worth showing: nearly all of it was seen, or all of it
 * came from dated events, which bring no coverage.
 * @param {Coverage & {caveat?: Caveat}} earlier
 */
export const isBasis = (earlier) => known(1, earlier.caveat) !== null && (covered(earlier) === 0 || covered(earlier) >= 0.9 * earlier.seconds);
