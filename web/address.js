/* Keeps the state in the URL's fragment, so that reloading, a link and Back all restore it. */
import { pathCount, processByImage, profile } from "./data.js";
import { find } from "./dom.js";
import { PROGRAM_PREFIX, change, defaults, state, watch } from "./state.js";
import { subjectOf } from "./subjects.js";

/** @typedef {typeof defaults} View */

/** Browsers limit how often a page may change its address. */
const REST_MS = 120;
export const FROM_ADDRESS = "address";

/**
 * How one key is written. `read` returns undefined for a value that does not fit this page.
 * @template Value
 * @typedef {{write: (value: Value) => string, read: (text: string) => Value | undefined}} Codec
 */

/** @param {(text: string) => unknown} isValid @returns {Codec<string>} */
const word = (isValid) => ({ write: String, read: (text) => (isValid(text) ? text : undefined) });

/** @param {(number: number) => unknown} isValid @returns {Codec<number>} */
const whole = (isValid) => ({
  write: String,
  read: (text) => (/^\d+$/.test(text) && isValid(Number(text)) ? Number(text) : undefined),
});

/** @type {Codec<boolean>} */
const flag = { write: () => "1", read: (text) => text === "1" || undefined };

/** @type {Codec<?import("./state.js").Span>} In seconds. */
const span = {
  write: (value) =>
    [value?.start, value?.end]
      .map((ns) => (Number(ns) / 1e9).toFixed(9).replace(/\.?0+$/, ""))
      .join("-"),
  read(text) {
    const [start, end] = text.split("-").map((part) => Math.round(Number(part) * 1e9));
    return end > start && Number.isFinite(end) ? { start, end } : undefined;
  },
};

/** @type {{[Key in keyof View]: Codec<View[Key]>}} */
const codecs = {
  weight: {
    write: (weight) => profile.weights[weight].name,
    read: (text) => [...profile.weights.keys()].find((at) => profile.weights[at].name === text),
  },
  old: flag,
  inverted: flag,
  roots: word((text) => ["none", "program", "process", "thread"].includes(text)),
  search: word(() => true),
  span,
  thread: whole((number) => profile.threads[number]),
  process: word(
    (text) =>
      processByImage.has(Number(text)) ||
      profile.processes.some(({ program }) => text === PROGRAM_PREFIX + program),
  ),
  zoom: {
    write: (trail) => trail.join("."),
    read: (text) => (/^[-\d.]+$/.test(text) ? text.split(".").map(Number) : undefined),
  },
  view: span,
  selection: word(subjectOf),
  frame: whole((number) => number < pathCount),
  tab: word((text) => [...document.querySelectorAll("section")].some(({ id }) => id === text)),
};
const KEYS = /** @type {(keyof View)[]} */ (Object.keys(codecs));

/** @template {keyof View} Key @param {Key} key @param {View} view */
const written = (key, view) => codecs[key].write(view[key]);

/** @param {Partial<View>} changes to the present state */
export function addressOf(changes = {}) {
  const view = { ...state, ...changes };
  const pairs = KEYS.filter(
    (key) => JSON.stringify(view[key]) !== JSON.stringify(defaults[key]),
  ).map((key) => [key, written(key, view)]);
  return `#${new URLSearchParams(pairs)}`.replaceAll("%3A", ":");
}

function readAddress() {
  const view = { ...defaults };
  const misfits = [];
  for (const [name, text] of new URLSearchParams(location.hash.slice(1))) {
    const key = KEYS.find((known) => known === name);
    const value = key && codecs[key].read(text);
    if (value === undefined) misfits.push(name);
    else Object.assign(view, { [name]: value });
  }
  const complaint = find("#complaint");
  complaint.textContent = `Part of this link does not fit the page, and is ignored: ${misfits.join(", ")}.`;
  complaint.hidden = !misfits.length;
  change(view, FROM_ADDRESS);
}

export function followAddress() {
  let lastGesture = "";
  let timer = 0;
  let pending = "";
  const flush = () => {
    clearTimeout(timer);
    if (pending) history.replaceState(null, "", pending);
    pending = "";
  };
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => {
    pending = lastGesture = "";
    readAddress();
  });
  readAddress();
  let known = addressOf();
  watch(KEYS, (gesture) => {
    const address = addressOf();
    if (address === known) return;
    known = address;
    if (gesture === FROM_ADDRESS) return;
    if (gesture && gesture === lastGesture) {
      pending = address;
      clearTimeout(timer);
      timer = setTimeout(flush, REST_MS);
    } else {
      flush();
      history.pushState(null, "", address);
    }
    lastGesture = gesture;
  });
}
