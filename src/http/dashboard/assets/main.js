// Loads the sections that the URL asks for, again and again.

/** @import { Context, State } from "./types" */
import { Refusal, ask, askHealth, explain, hasToken, setToken } from "./api.js";
import { listen, loadStats, offerBrokers, showControls } from "./controls.js";
import { field, find, html, say, update } from "./dom.js";
import { showHealth, showRuntime, verdict } from "./health.js";
import { showKeys } from "./keys.js";
import { showSeries, showSeriesTitle } from "./series.js";
import { current } from "./state.js";
import { date, weekday } from "./time.js";
import { showToday } from "./today.js";
import { showTraffic } from "./traffic.js";

const REFRESH_MS = 10_000;
/** A store that answers slowly is asked less often: the pause is at least this many times as long as a load. */
const REST = 5;

const SCOPE = /** @type {const} */ (["cluster", "broker"]);
const RANGE = /** @type {const} */ ([...SCOPE, "range", "from", "to"]);

/** @param {string} id @param {(context: Context) => Promise<unknown>} show @param {readonly (keyof State)[]} inputs What its figures depend on. */
function section(id, show, inputs) {
  const [element, body] = [find(`#${id}`), find(`#${id} .body`)];
  const problem = html("p.problem", { role: "alert", hidden: "" });
  body.before(problem);
  return { element, body, problem, show, subject: (/** @type {State} */ state) => JSON.stringify(inputs.map((name) => state[name])), shown: "" };
}

const SECTIONS = [
  section("today", showToday, SCOPE),
  section("series", showSeries, [...SCOPE, "stat", "key"]),
  section("traffic", showTraffic, [...RANGE, "stat", "key"]),
  section("keys", (context) => Promise.all([showKeys(context), loadStats(context)]), [...RANGE, "sort", "q", "among", "after"]),
  section("health", showHealth, SCOPE),
  section("runtime", showRuntime, [...SCOPE, "node"]),
];

let round = new AbortController();
let timer = 0;
let shownAt = "";

/** @param {string} view */
function reveal(view) {
  find("#welcome").hidden = view !== "empty";
  for (const { element } of SECTIONS) element.hidden = !element.dataset.view?.split(" ").includes(view);
}

/** @param {(typeof SECTIONS)[number]} part @param {Context} context */
async function loadSection(part, context) {
  const subject = part.subject(context.state);
  try {
    await part.show(context);
    part.shown = subject;
    say(part.problem, "");
  } catch (error) {
    if (context.signal.aborted) return;
    say(part.problem, explain(error));
  }
  // After a failure, old figures stay only if they answer the same question.
  part.body.hidden = part.shown !== subject;
  part.body.classList.remove("pending");
}

/** @param {AbortSignal} signal */
async function loadPage(signal) {
  const state = current();
  const info = await ask("info", {}, signal);
  const [{ brokers }, health] = await Promise.all([ask("brokers", {}, signal), askHealth(signal)]);
  signal.throwIfAborted();
  const scope = { cluster: state.cluster, broker: state.broker };
  /** @type {Context} */
  const context = { state, info, brokers, health, signal, ask: (route, parameters) => ask(route, { ...scope, ...parameters }, signal) };

  shownAt = info.now.slice(11, 19);
  find("#token").hidden = true;
  find("#views").hidden = false;
  find("#views").classList.remove("stale");
  find("#forget").hidden = !hasToken();
  find("#simulated").hidden = !info.simulated;
  say(find("#outage"), health.cause ? `The store is degraded: ${health.cause}` : info.series === 0 && health.blind.length > 0 ? `${health.blind[0].name}: ${health.blind[0].reason}` : "");
  update(find("#clock"), `${weekday(info.now)} ${date(info.now)}, ${shownAt} ${info.zone}`);
  update(find("#verdict"), verdict(health));
  offerBrokers(state, brokers);
  reveal(info.series === 0 ? "empty" : state.stat ? "series" : "overview");
  await Promise.all(SECTIONS.filter(({ element }) => !element.hidden).map((part) => loadSection(part, context)));
}

/** @param {string} refusal */
function askForToken(refusal) {
  setToken("");
  for (const id of ["#views", "#forget", "#broker", "#outage"]) find(id).hidden = true;
  for (const id of ["#clock", "#verdict"]) update(find(id));
  find("#token").hidden = false;
  say(find("#refusal"), refusal);
  field("#secret").focus();
}

/** @param {unknown} error @param {AbortSignal} signal */
async function showOutage(error, signal) {
  // A store that cannot be read may still say why.
  const cause = error instanceof Refusal && error.status >= 500 && (await askHealth(signal).catch(() => null))?.cause;
  if (signal.aborted) return;
  const parts = [explain(error), cause && `The store is degraded: ${cause}.`, shownAt && `The figures below are from ${shownAt}.`, "Trying again…"];
  say(find("#outage"), parts.filter(Boolean).join(" "));
  update(find("#verdict"), html("span.status.bad", {}, cause ? "Store degraded" : "No answer"));
  find("#views").classList.add("stale");
}

async function load() {
  round.abort();
  clearTimeout(timer);
  round = new AbortController();
  const [{ signal }, began] = [round, performance.now()];
  find("main").ariaBusy = "true";
  let needsToken = false;
  try {
    await loadPage(signal);
  } catch (error) {
    if (signal.aborted) return;
    needsToken = error instanceof Refusal && error.status === 401;
    if (needsToken) askForToken(hasToken() ? "The server refused that token." : "");
    else await showOutage(error, signal);
  }
  if (signal.aborted) return;
  find("main").ariaBusy = "false";
  if (!needsToken) timer = window.setTimeout(refresh, Math.max(REFRESH_MS, REST * (performance.now() - began)));
}

function refresh() {
  if (!document.hidden && find("#token").hidden) void load();
}

let page = current().key;

function navigate() {
  const state = current();
  document.title = [state.key, state.broker, "brokerstats"].filter(Boolean).join(" · ");
  showControls(state);
  showSeriesTitle(state);
  for (const part of SECTIONS) part.body.classList.toggle("pending", part.shown !== part.subject(state));
  if (page !== state.key) {
    page = state.key;
    reveal(state.stat ? "series" : "overview");
    if (state.stat) scrollTo(0, 0);
    find(state.stat ? "#series h1" : "#home").focus({ preventScroll: true });
  }
  void load();
}

find("#token").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = field("#secret").value.trim();
  field("#secret").value = "";
  if (!/^[!-~]+$/.test(token)) return askForToken("A token is printable ASCII without spaces.");
  setToken(token);
  void load();
});
find("#forget").addEventListener("click", () => {
  setToken("");
  location.reload();
});
update(find("#example"), `curl ${new URL("api/v1/events", location.href)} \\\n  -H 'Content-Type: application/json' \\\n  -d '{"op":"put","topic":"orders"}'`);
addEventListener("popstate", navigate);
document.addEventListener("visibilitychange", refresh);
listen();
find("#app").hidden = false;
navigate();
