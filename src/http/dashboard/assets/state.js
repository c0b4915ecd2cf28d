// The page's state, which is the URL's query string.

/** @import { State } from "./types" */
import { queryString } from "./api.js";

const NAMES = ["stat", "key", "cluster", "broker", "range", "from", "to", "sort", "q", "among", "after", "node"];

export function current() {
  const query = new URLSearchParams(location.search);
  return /** @type {State} */ (Object.fromEntries(NAMES.map((name) => [name, query.get(name) ?? ""])));
}

/** The URL of the present state with some changes. @param {Partial<State>} changes */
export const link = (changes) => queryString({ ...current(), ...changes });

/** @param {string} url @param {"pushState" | "replaceState"} how */
export function go(url, how = "pushState") {
  history[how](null, "", url === "?" ? "./" : url);
  dispatchEvent(new PopStateEvent("popstate"));
}
