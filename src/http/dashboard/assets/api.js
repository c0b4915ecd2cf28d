// Asks the server. Every URL is relative, so the page works under any prefix.

/** @import { Answers, Health, Parameters } from "./types" */

const TOKEN = `brokerstats token ${location.pathname}`;
const TIMEOUT_MS = 60_000;

export class Refusal extends Error {
  /** @param {number} status 0 if the server was not reached. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {(storage: Storage) => string | null | void} use */
function remembered(use) {
  try {
    return use(sessionStorage) ?? "";
  } catch {
    // With storage turned off, the token lasts until the next reload.
    return "";
  }
}

let token = remembered((storage) => storage.getItem(TOKEN));

export const hasToken = () => token !== "";

/** @param {string} value */
export function setToken(value) {
  token = value;
  remembered((storage) => storage.setItem(TOKEN, value));
}

/** Leaves out what is empty. @param {Parameters} parameters */
export function queryString(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== "");
  return `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/** @param {string} url @param {AbortSignal} [signal] */
async function send(url, signal) {
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  try {
    return await fetch(url, {
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
  } catch {
    throw new Refusal(0, timeout.aborted ? "the server did not answer within a minute" : "the server cannot be reached");
  }
}

/** @param {Response} response */
async function accepted(response) {
  if (response.ok) return response;
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => null);
  throw new Refusal(response.status, body?.error?.message ?? `the server answered with status ${response.status}`);
}

/**
 * @template {keyof Answers} Route
 * @param {Route} route @param {Parameters} parameters @param {AbortSignal} signal
 * @returns {Promise<Answers[Route]>}
 */
export async function ask(route, parameters, signal) {
  const response = await accepted(await send(`api/v1/${route}${queryString(parameters)}`, signal));
  const answer = await response.json();
  signal.throwIfAborted();
  return answer;
}

/** A degraded store answers 503, with the same body. @param {AbortSignal} signal @returns {Promise<Health>} */
export async function askHealth(signal) {
  const response = await send("health", signal);
  const isJson = response.headers.get("content-type")?.includes("json");
  return (response.status === 503 && isJson ? response : await accepted(response)).json();
}

/** For an answer that the page can do without, such as history that has expired. @param {unknown} error */
export function unlessMissing(error) {
  if (error instanceof Refusal && error.status === 404) return null;
  throw error;
}

/** Downloads through a script, because a plain link could not carry the token. @param {string} url @param {string} name */
export async function download(url, name) {
  const href = URL.createObjectURL(await (await accepted(await send(url))).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), TIMEOUT_MS);
}

/** @param {unknown} error */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;
}
