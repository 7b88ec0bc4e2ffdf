/* Numbers, in the forms of the text report. */
import { profile } from "./data.js";

/** @param {number} value @param {number} step @param {string[]} units */
function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step - 0.5 && unit + 1 < units.length; unit++) value /= step;
  const decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} ns */
export const time = (ns) => scaled(ns, 1000, ["ns", "µs", "ms", "s"]);

/** @param {number} size */
export const bytes = (size) => scaled(size, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);

const grouped = new Intl.NumberFormat("en");

/** @param {number} number */
export const count = (number) => grouped.format(number);

/** @param {number} part @param {number} whole */
export const share = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

/** @param {number} weight @param {number} value */
export const amount = (weight, value) =>
  profile.weights[weight].isTime ? time(value) : bytes(value);

/** A point in time, as exactly as `step` needs. @param {number} ns @param {number} step */
export function moment(ns, step) {
  const decimals = Math.min(9, Math.max(0, Math.ceil(9 - Math.log10(step) - 1e-9)));
  return `${(ns / 1e9).toFixed(decimals)} s`;
}
