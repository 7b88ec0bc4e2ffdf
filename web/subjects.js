/* What the panel shows for each kind of selection. */
import { framesOf, pathCount, profile, slicesOf } from "./data.js";
import { amount, bytes, count, moment, share, time } from "./figures.js";
import { describeSlice } from "./rows.js";
import { state } from "./state.js";
import { currentTree, functionOfNode } from "./tree.js";

/**
 * @typedef {object} Subject
 * @property {string} title
 * @property {[string, string | undefined][]} facts  those with no value are left out
 * @property {string} stackTitle
 * @property {number} path
 * @property {number} [depth]  of the frame to begin with, from the root
 * @property {number} [node]  the one box of the flame graph that the lines' weights are of
 * @property {number} [func]  the function that it is about, if not the frame at `depth`
 */

/** @type {Record<string, string>} */
export const VERDICTS = { leak: "leak", held_at_death: "held at death", note: "harmless" };

/** @param {number} func @param {number} node @returns {Subject} */
function functionSubject(func, node) {
  const { name, whole, module, language } = profile.functions[func];
  /** @param {import("./tree.js").Tree} tree @param {"self" | "total"} part */
  const cost = (tree, part) => {
    const value = node
      ? tree[part === "self" ? "selves" : "totals"][node]
      : (tree.functions().find((entry) => entry.func === func)?.[part] ?? 0);
    return `${amount(state.weight, value)}, ${share(value, tree.total)}`;
  };
  /** @param {"self" | "total"} part */
  const costs = (part) =>
    profile.compares
      ? `${cost(currentTree(true), part)} → ${cost(currentTree(false), part)}`
      : cost(currentTree(), part);
  const path =
    currentTree(false).linesOf(func, node).path || currentTree().linesOf(func, node).path;
  const stack = framesOf(path);
  return {
    title: name,
    facts: [
      ["Total", costs("total")],
      ["Self", costs("self")],
      ["Language", language === "mark" ? "" : language],
      ["In", module],
      ["Whole name", whole],
    ],
    stackTitle: node ? "Stack" : "Heaviest stack",
    path,
    depth: stack[0]?.file ? stack.length : undefined,
    node,
    func,
  };
}

/** @param {import("./data.js").GpuRow | undefined} row @param {string} stackTitle @returns {Subject | undefined} */
const gpuSubject = (row, stackTitle) =>
  row && {
    title: row.name,
    facts: [
      ["Time", time(row.total)],
      ["Calls", count(row.calls)],
      ["Without a time", row.calls > row.timed ? count(row.calls - row.timed) : ""],
      ["Shape", row.shape],
      ["Whole name", row.whole === row.name ? "" : row.whole],
    ],
    stackTitle,
    path: row.path,
    depth: row.depth,
  };

/** @type {Record<string, (...numbers: number[]) => Subject | undefined>} */
const KINDS = {
  function: (func) => profile.functions[func] && functionSubject(func, 0),
  box(node) {
    const func = functionOfNode(node);
    return func === undefined ? undefined : functionSubject(func, node);
  },
  stack: (path) =>
    path > 0 && path < pathCount
      ? { title: "Stack", facts: [], stackTitle: "Frames", path }
      : undefined,
  kernel: (index) => gpuSubject(profile.activities[index], "Costliest launch stack"),
  call: (index) => gpuSubject(profile.calls[index], "First called from"),
  finding(index) {
    const finding = profile.findings[index];
    return (
      finding && {
        title: finding.title,
        facts: [["Cost", finding.cost]],
        stackTitle: "Stack",
        path: finding.path,
        depth: finding.depth ?? framesOf(finding.path).length,
      }
    );
  },
  leak(index) {
    const leak = profile.leaks[index];
    return (
      leak && {
        title: `${count(leak.count)} ${leak.kind}, ${bytes(leak.bytes)}`,
        facts: [
          ["Verdict", VERDICTS[leak.severity]],
          ["Test", leak.test],
          ["In", leak.process],
        ],
        stackTitle: "Made at",
        path: leak.path,
        depth: leak.depth,
      }
    );
  },
  slice(number, index) {
    const track = profile.tracks[number];
    const slice = track && slicesOf(track)[index];
    if (!slice) return undefined;
    const [title, length] = describeSlice(slice);
    const isSingleLaunch = slice.launcher && slice.count === 1;
    return {
      title,
      facts: [
        ["On", track.title],
        ["Start", moment(slice.start, 1000)],
        ["Length", length],
        [
          "Launched",
          isSingleLaunch ? `${time(Math.max(0, slice.start - slice.launch))} earlier` : "",
        ],
      ],
      stackTitle: track.kind === "GPU" ? "Launch stack" : "Stack",
      path: slice.path,
    };
  },
};

/** Undefined if there is no such thing on this page. @param {string} selection */
export function subjectOf(selection) {
  const [kind, ...numbers] = selection.split(":");
  return Object.hasOwn(KINDS, kind) ? KINDS[kind](...numbers.map(Number)) : undefined;
}

/**
 * The depth of the frame that the reader picked, or else the subject's own, or else the user's
 * innermost. @param {Subject} subject
 */
export function chosenDepth({ path, depth }) {
  const frames = framesOf(path);
  const likeliest = [
    frames.findIndex(({ isUsers, line }) => isUsers && line),
    frames.findIndex(({ file, line }) => file?.lines?.[line]),
    0,
  ].find((at) => at >= 0);
  return (state.frame <= frames.length && state.frame) || depth || frames.length - (likeliest ?? 0);
}
