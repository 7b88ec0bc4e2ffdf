/* What the reader has chosen, and who must hear of a change. */
import { profile } from "./data.js";

/** @typedef {{start: number, end: number}} Span */

export const state = {
  weight: Math.max(
    0,
    profile.weights.findIndex((weight) => weight.loads.length),
  ),
  inverted: false,
  search: "",
  /** @type {?Span} */
  span: null,
  /** @type {?{number: number, title: string}} */
  thread: null,
  dark: false,
};

/** @typedef {keyof typeof state} Key */

/** @type {{keys: Key[], react: () => void}[]} */
const watchers = [];

/** Reacts now, and to each change. @param {Key[]} keys @param {() => void} react */
export function watch(keys, react) {
  watchers.push({ keys, react });
  react();
}

/** @param {Partial<typeof state>} changes */
export function change(changes) {
  Object.assign(state, changes);
  for (const { keys, react } of watchers) if (keys.some((key) => key in changes)) react();
}
