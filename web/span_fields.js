/* The two fields in which a span can be typed. */
import { profile } from "./data.js";
import { element } from "./dom.js";
import { moment } from "./figures.js";
import { change, state, watch } from "./state.js";

/** @type {Record<string, number>} */
const UNITS = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9, "": 1e9, min: 6e10 };

/** NaN if it is not a time. @param {string} text @param {number} ifEmpty */
function parseTime(text, ifEmpty) {
  const match = /^(\d+[.,]?\d*|[.,]\d+)\s*(ns|us|µs|ms|s|min|)$/.exec(text.trim());
  if (!text.trim()) return ifEmpty;
  return match ? Math.round(Number(match[1].replace(",", ".")) * UNITS[match[2]]) : NaN;
}

/** Empty if the span can be used. @param {string[]} texts @param {number[]} times */
function complaintAbout(texts, [start, end]) {
  const step = (profile.end - profile.start) / 100;
  const wrong = texts.find((_, at) => Number.isNaN([start, end][at]));
  if (wrong !== undefined) return `"${wrong}" is not a time. Try 1.5 or 200 ms.`;
  if (start >= profile.end || end <= profile.start)
    return `This page covers only ${moment(profile.start, step)} to ${moment(profile.end, step)}.`;
  return end > start ? "" : "The span must end after it starts.";
}

export function makeSpanFields() {
  const complaint = element("span", { id: "span-complaint", class: "bad", role: "alert" });
  const fields = ["from", "to"].map((id) =>
    element("input", {
      id,
      class: "time",
      placeholder: id,
      "aria-label": `Span ${id}, in seconds`,
    }),
  );
  /** @param {string} text */
  const complain = (text) => {
    complaint.textContent = text;
    for (const field of fields) field.setAttribute("aria-invalid", String(Boolean(text)));
  };
  let isTyping = false;
  for (const field of fields)
    field.addEventListener("change", () => {
      const texts = fields.map(({ value }) => value);
      const [start, end] = [parseTime(texts[0], profile.start), parseTime(texts[1], profile.end)];
      const isEmpty = texts.every((text) => !text.trim());
      complain(isEmpty ? "" : complaintAbout(texts, [start, end]));
      isTyping = true;
      if (!complaint.textContent)
        change({
          span: isEmpty
            ? null
            : { start: Math.max(start, profile.start), end: Math.min(end, profile.end) },
        });
      isTyping = false;
    });
  const refill = () => {
    if (isTyping) return;
    complain("");
    [state.span?.start, state.span?.end].forEach(
      (ns, at) => (fields[at].value = ns === undefined ? "" : (ns / 1e9).toFixed(6)),
    );
  };
  watch(["span"], refill);
  return { complaint, fields, refill };
}
