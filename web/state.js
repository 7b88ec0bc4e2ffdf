/* What the reader has chosen, and who must hear of a change. */
import { processByImage, profile } from "./data.js";

/** @typedef {{start: number, end: number}} Span */

export const PROGRAM_PREFIX = "program:";

export const defaults = {
  weight: Math.max(
    0,
    profile.weights.findIndex((weight, at) => at >= profile.firstWeight && weight.loads.length),
  ),
  /** In a comparison, the flame graph has the old run's widths. */
  old: false,
  inverted: false,
  roots: profile.roots,
  search: "",
  /** @type {?Span} */
  span: null,
  thread: 0,
  /** An image's number, or PROGRAM_PREFIX and a program's name; empty for all. */
  process: "",
  /** @type {number[]} The functions from the root to the flame graph's zoomed box. */
  zoom: [],
  /** @type {?Span} What the timeline shows, once the reader has moved it. */
  view: null,
  /** What the panel shows: a kind from subjects.js and its numbers, as in "leak:2". */
  selection: "",
  /** The depth of the frame whose source the panel shows, once the reader has picked one. */
  frame: 0,
  /** The ID of the section that the reader went to, or last used. */
  tab: "",
};

export const state = { ...defaults, dark: false };

/** @typedef {keyof typeof state} Key */

/** @type {Key[]} The keys that decide which events count. */
export const FILTERS = ["weight", "old", "span", "thread", "process"];

/** @type {{keys: Key[], react: (gesture: string) => void}[]} */
const watchers = [];

/** Reacts now, and to each change. @param {Key[]} keys @param {(gesture: string) => void} react */
export function watch(keys, react) {
  watchers.push({ keys, react });
  react("");
}

/**
 * @param {Partial<typeof state>} changes
 * @param {string} gesture changes in a row that have the same one are one step for Back
 */
export function change(changes, gesture = "") {
  const before = { ...state };
  Object.assign(state, "selection" in changes ? { frame: 0 } : {}, changes);
  /** @param {Key} key */
  const differs = (key) => JSON.stringify(before[key]) !== JSON.stringify(state[key]);
  const section = document.activeElement?.closest("section");
  const keys = /** @type {Key[]} */ (Object.keys(defaults));
  if (section && !("tab" in changes) && keys.some(differs)) state.tab = section.id;
  for (const { react } of watchers.filter((watcher) => watcher.keys.some(differs))) react(gesture);
}

/** Whether the process filter lets an image through. @param {number} image */
export const isChosen = (image) =>
  !state.process ||
  state.process === String(image) ||
  state.process === PROGRAM_PREFIX + processByImage.get(image)?.program;
