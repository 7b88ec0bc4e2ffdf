/* The panel at the side: facts about what was chosen, its stack, and the source of one frame. */
import { frameAt, framesOf, profile } from "./data.js";
import { button, element, find, swatch } from "./dom.js";
import { amount, share } from "./figures.js";
import { colourOfFunction } from "./painting.js";
import { state } from "./state.js";
import { currentTree } from "./tree.js";

/** @typedef {import("./data.js").Frame} Frame */

const LINES_AROUND = 6;
const MOST_FRAMES = 300;
const MOST_HOT_LINES = 4;

/** @param {string} path */
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @param {Frame} frame */
const locationOf = ({ func, file, line }) =>
  file ? baseName(file.path) + (line ? `:${line}` : "") : profile.functions[func].module;

/** @param {Frame} frame @param {Map<number, string>} notes beside other lines of its file, to show too */
function sourceOf(frame, notes) {
  const { file, line } = frame;
  if (!file?.lines?.[line])
    return [
      element(
        "p",
        { class: "hint" },
        file
          ? `${file.path} was not at hand when this page was made.`
          : "This frame has no source line.",
      ),
    ];
  const centres = [line, ...[...notes.keys()].slice(0, MOST_HOT_LINES)];
  const rows = [];
  let last = 0;
  for (const [key, text] of Object.entries(file.lines)) {
    const number = Number(key);
    if (!centres.some((centre) => Math.abs(number - centre) <= LINES_AROUND)) continue;
    if (last && number > last + 1)
      rows.push(element("tr", {}, element("td"), element("td", { class: "dim" }, "⋮")));
    const cells = [
      element("td", { class: "bold" }, notes.get(number) ?? ""),
      element("td", { class: "dim" }, key),
      element("td", { class: "text" }, text),
    ];
    rows.push(element("tr", { class: number === line ? "here" : "" }, ...cells));
    last = number;
  }
  return [
    element("h3", { title: file.path }, locationOf(frame)),
    element("div", { class: "source", tabindex: "0" }, element("table", {}, ...rows)),
    ...(file.newer
      ? [
          element(
            "p",
            { class: "warning" },
            "This file is newer than the recording, so its lines may have moved.",
          ),
        ]
      : []),
  ];
}

/** The innermost frame of the program's own that has source. @param {Frame[]} frames */
function likelySite(frames) {
  const withSource = frames.filter(({ file, line }) => file?.lines?.[line]);
  return (
    withSource.find(({ file }) => !/^\/usr\/|-packages\/|\/lib\/python/.test(file?.path ?? "")) ??
    withSource[0]
  );
}

/**
 * @param {object} subject
 * @param {string} subject.title
 * @param {[string, string][]} subject.facts those with no value are left out
 * @param {string} subject.stackTitle
 * @param {number} subject.path
 * @param {number} [subject.depth] of the frame to begin with, from the root
 * @param {Map<number, string>} [subject.notes] beside the lines of that frame's file
 */
export function inspect({ title, facts, stackTitle, path, depth, notes = new Map() }) {
  const panel = find("#inspector");
  const frames = framesOf(path);
  const first = frames[frames.length - (depth ?? 0)] ?? likelySite(frames);
  const source = element("div");
  /** @param {Frame} [chosen] */
  const show = (chosen) => {
    source.replaceChildren(
      ...(chosen ? sourceOf(chosen, chosen === first ? notes : new Map()) : []),
    );
    buttons.forEach((entry, i) => entry.setAttribute("aria-pressed", String(frames[i] === chosen)));
  };
  const buttons = frames.slice(0, MOST_FRAMES).map((frame) => {
    const func = profile.functions[frame.func];
    const entry = button("", () => show(frame), { title: func.name });
    entry.append(
      swatch(colourOfFunction(func)),
      element("span", { class: "name" }, func.name),
      element("span", { class: "dim push" }, locationOf(frame)),
    );
    return entry;
  });
  show(first);
  panel.replaceChildren(
    element(
      "div",
      { class: "bar" },
      element("h2", {}, title),
      button("Close", () => (panel.hidden = true), { class: "push" }),
    ),
    element(
      "dl",
      {},
      ...facts.flatMap(([name, value]) =>
        value ? [element("dt", {}, name), element("dd", {}, value)] : [],
      ),
    ),
    source,
    element("h3", {}, frames.length ? stackTitle : ""),
    element("ol", { class: "stack" }, ...buttons.map((entry) => element("li", {}, entry))),
  );
  panel.hidden = false;
}

/** A function, with its weight line by line. @param {number} func */
export function inspectFunction(func) {
  const tree = currentTree();
  const cost = tree.functions().find((entry) => entry.func === func) ?? { self: 0, total: 0 };
  const { lines, heaviest } = tree.linesOf(func);
  const stack = framesOf(heaviest);
  /** @type {Map<number, string>} */
  const notes = new Map();
  for (const [number, weight] of [...lines].sort((a, b) => b[1] - a[1]))
    if (frameAt(number).file === stack[0].file && !notes.has(frameAt(number).line))
      notes.set(frameAt(number).line, share(weight, tree.total));
  const { name, module, language } = profile.functions[func];
  /** @param {number} value */
  const both = (value) => `${amount(state.weight, value)}, ${share(value, tree.total)}`;
  inspect({
    title: name,
    facts: [
      ["Total", both(cost.total)],
      ["Self", both(cost.self)],
      ["Language", language === "mark" ? "" : language],
      ["Module", module],
    ],
    stackTitle: "Heaviest stack",
    path: heaviest,
    depth: stack[0]?.file ? stack.length : undefined,
    notes,
  });
}
