// A time chart in SVG, with a read-out for the pointer and the keyboard.

/** @import { Plot, Sample } from "./types" */
import { facts, html, svg, update } from "./dom.js";
import { DAY, HOUR, MINUTE, clock, date, unix, wall } from "./time.js";

const [TOP, RIGHT, BOTTOM] = [10, 4, 24];
const LABEL_WIDTH = 64;
const CHARACTER_WIDTH = 6.6;
const TICK_STEPS = [1, 2, 5, 10, 15, 30].map((n) => n * MINUTE).concat([1, 2, 3, 6, 12].map((n) => n * HOUR), [1, 2, 4, 7, 14].map((n) => n * DAY));
const BANDS = /** @type {const} */ (["unobserved", "partial", "estimated"]);

/** Round values from 0 to at least `highest`. @param {number} highest @param {number} base */
function valueTicks(highest, base) {
  const rough = (highest || 4) / 4;
  const unit = base ** Math.max(0, Math.floor(Math.log(rough) / Math.log(base)));
  const magnitude = unit * 10 ** Math.floor(Math.log10(rough / unit));
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= rough) ?? 10);
  return Array.from({ length: Math.ceil((rough * 4) / step) + 1 }, (_, index) => index * step);
}

/** Samples that start at round wall times, with their labels. @param {Sample[]} samples @param {number} seconds @param {number} most */
function timeTicks(samples, seconds, most) {
  const step = TICK_STEPS.find((step) => seconds / step <= most);
  const isRound = (/** @type {Sample} */ { start }) => (step ? wall(start) % step === 0 : start.slice(8, 16) === "01T00:00");
  const round = samples.filter(isRound);
  return round
    .filter((_, index) => index % Math.ceil(round.length / (most + 1)) === 0)
    .map(({ start }) => ({ start, label: !step ? start.slice(0, 7) : clock(start) === "00:00" ? date(start) : clock(start) }));
}

/** The unbroken stretches of samples that pass `test`. @param {Sample[]} samples @param {(sample: Sample) => boolean} test */
function runs(samples, test) {
  /** @type {Sample[][]} */
  const all = [];
  samples.forEach((sample, index) => {
    if (!test(sample)) return;
    if (index === 0 || !test(samples[index - 1])) all.push([]);
    all[all.length - 1].push(sample);
  });
  return all;
}

/** @param {Plot} plot @param {number} width @param {number} height */
function scales({ samples, format, base }, width, height) {
  const last = samples[samples.length - 1];
  const [from, to] = [unix(samples[0].start), unix(last.start) + last.seconds];
  const ticks = valueTicks(Math.max(...samples.map(({ value, before }) => Math.max(value ?? 0, before ?? 0))), base);
  const left = 10 + CHARACTER_WIDTH * Math.max(...ticks.map((tick) => format(tick).length));
  const floor = height - BOTTOM;
  return {
    ticks, left, floor, seconds: to - from,
    /** The place that lies `part` of the way through a sample. @param {{start: string, seconds?: number}} sample */
    x: ({ start, seconds = 0 }, part = 0) => Number((left + ((unix(start) + part * seconds - from) / (to - from)) * (width - left - RIGHT)).toFixed(2)),
    /** @param {number} value */
    y: (value) => Number((floor - (value / ticks[ticks.length - 1]) * (floor - TOP)).toFixed(2)),
  };
}

/** @param {Plot} plot @param {ReturnType<typeof scales>} scale @param {number} width @param {string} hatch */
function drawing({ samples, format }, { ticks, left, floor, seconds, x, y }, width, hatch) {
  const end = (/** @type {Sample[]} */ run) => x(run[run.length - 1], 1);
  /** @param {Sample[]} run @param {"value" | "before"} name */
  const line = (run, name) => {
    const heights = run.map((sample) => y(sample[name] ?? 0));
    return `M${x(run[0])},${heights[0]}${run.map((sample, index) => `L${x(sample, 0.5)},${heights[index]}`).join("")}H${end(run)}`;
  };
  const present = runs(samples, ({ value }) => value !== null);
  const bands = BANDS.flatMap((quality) =>
    runs(samples, (sample) => sample.quality === quality).map((run) =>
      svg("rect", { class: quality, x: x(run[0]), width: end(run) - x(run[0]), y: TOP, height: floor - TOP, fill: quality === "estimated" && `url(#${hatch})` })));
  const times = timeTicks(samples, seconds, (width - left) / LABEL_WIDTH).filter((tick) => x(tick) < width - 18);
  return [
    svg("pattern", { id: hatch, width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" }, svg("path", { class: "hatch", d: "M1,0V5" })),
    svg("g", {}, ...bands),
    svg("path", { class: "grid", d: ticks.map((tick) => `M${left},${Math.round(y(tick)) + 0.5}H${width - RIGHT}`).join("") + times.map((tick) => `M${x(tick)},${floor}v5`).join("") }),
    svg("g", { "text-anchor": "end" }, ...ticks.map((tick) => svg("text", { x: left - 8, y: y(tick) + 4 }, format(tick)))),
    svg("g", { "text-anchor": "middle" }, ...times.map((tick) => svg("text", { x: x(tick), y: floor + 18 }, tick.label))),
    svg("path", { class: "area", d: present.map((run) => `${line(run, "value")}V${floor}H${x(run[0])}Z`).join("") }),
    svg("path", { class: "before", d: runs(samples, ({ before }) => before !== null).map((run) => line(run, "before")).join("") }),
    // A stretch too short to see as a line.
    svg("path", { class: "dots", d: present.filter((run) => end(run) - x(run[0]) < 3).map(([sample]) => `M${x(sample, 0.5)},${y(sample.value ?? 0)}h0`).join("") }),
    svg("path", { class: "line", d: present.map((run) => line(run, "value")).join("") }),
  ];
}

export class Chart {
  /** @type {Plot | null} */
  #plot = null;
  /** @type {ReturnType<typeof scales> | null} */
  #scale = null;
  /** The start of the sample being read, which outlives a refresh. */
  #reading = "";
  #picture = svg("g");
  #cursor = svg("g", { class: "cursor" });
  #readout = html("div.readout", { hidden: "", "aria-live": "polite" });
  #hatch;

  /** @param {string} id */
  constructor(id) {
    this.#hatch = `${id}-hatch`;
    const element = html("div.chart", { id, tabindex: 0, role: "application" }, svg("svg", { "aria-hidden": "true" }, this.#picture, this.#cursor), this.#readout);
    this.element = element;
    element.addEventListener("pointermove", (event) => this.#point(event));
    element.addEventListener("pointerdown", (event) => this.#point(event));
    element.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.#read(""));
    element.addEventListener("focus", () => this.#read(this.#reading || (this.#plot?.samples.at(-1)?.start ?? "")));
    element.addEventListener("blur", () => this.#read(""));
    element.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => this.#draw()).observe(element);
  }

  /** @param {Plot} plot @param {string} label */
  show(plot, label) {
    this.#plot = plot;
    this.element.setAttribute("aria-label", `${label}. The arrow keys read its values.`);
    this.#draw();
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!this.#plot || width === 0) return;
    this.#scale = this.#plot.samples.length > 0 ? scales(this.#plot, width, height) : null;
    const nothing = svg("text", { x: "50%", y: "50%", "text-anchor": "middle" }, "This range has expired, or has not begun.");
    update(this.#picture, ...(this.#scale ? drawing(this.#plot, this.#scale, width, this.#hatch) : [nothing]));
    this.#read(this.#reading);
  }

  /** @param {PointerEvent} event */
  #point(event) {
    const [samples, scale] = [this.#plot?.samples, this.#scale];
    if (!samples || !scale) return;
    const x = event.clientX - this.element.getBoundingClientRect().left;
    this.#read((samples.findLast((sample) => scale.x(sample) <= x) ?? samples[0]).start);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const samples = this.#plot?.samples ?? [];
    if (event.key === "Escape") this.#read("");
    const page = Math.ceil(samples.length / 24);
    const move = { ArrowLeft: -1, ArrowRight: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[event.key];
    if (!move || samples.length === 0 || event.altKey || event.metaKey) return;
    event.preventDefault();
    const index = samples.findIndex(({ start }) => start === this.#reading) + move;
    this.#read(samples[Math.max(0, Math.min(samples.length - 1, index))].start);
  }

  /** @param {string} start */
  #read(start) {
    this.#reading = start;
    const sample = this.#plot?.samples.find((sample) => sample.start === start);
    this.#readout.hidden = !sample;
    if (!sample || !this.#scale) return update(this.#cursor);
    const { y, floor } = this.#scale;
    const x = this.#scale.x(sample, 0.5);
    update(this.#cursor, svg("path", { d: `M${x},${TOP}V${floor}` }), sample.value !== null && svg("circle", { cx: x, cy: y(sample.value), r: 3.5 }));
    update(this.#readout, html("strong", {}, sample.title), facts(sample.lines));
    const width = this.#readout.offsetWidth;
    this.#readout.style.left = `${Math.max(0, x + 12 + width > this.element.clientWidth ? x - 12 - width : x + 12)}px`;
  }
}
