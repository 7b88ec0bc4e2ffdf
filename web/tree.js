/* The call tree of the chosen weight, span and thread. Paths go by line; here a function is one. */
import { callerOf, frameNumberOf, functionOf, marksOf, pathCount, profile } from "./data.js";
import { state } from "./state.js";

/* A node's parent has a lower number. Node 0 is the root. */
const nodeOfPath = new Int32Array(pathCount);
const parents = new Int32Array(pathCount);
const funcs = new Int32Array(pathCount).fill(-1);
const firstChildren = new Int32Array(pathCount);
const nextSiblings = new Int32Array(pathCount);
let nodeCount = 1;
{
  const slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * pathCount)));
  for (let path = 1; path < pathCount; path++) {
    const parent = nodeOfPath[callerOf(path)];
    const func = functionOf(path);
    let slot = (Math.imul(parent, 0x9e3779b1) + Math.imul(func, 0x85ebca6b)) >>> 7;
    for (; ; slot++) {
      slot &= slots.length - 1;
      if (!slots[slot] || (parents[slots[slot]] === parent && funcs[slots[slot]] === func)) break;
    }
    if (!slots[slot]) {
      slots[slot] = nodeCount;
      parents[nodeCount] = parent;
      funcs[nodeCount] = func;
      nextSiblings[nodeCount] = firstChildren[parent];
      firstChildren[parent] = nodeCount++;
    }
    nodeOfPath[path] = slots[slot];
  }
}

/** Leaks are known by when they were made, but not by which thread. */
export const chosenThread = () => (profile.weights[state.weight].hasThreads ? state.thread : null);

/** By path. Time that lies partly within the span counts in part. */
function weighPaths() {
  const loads = new Float64Array(pathCount);
  const thread = chosenThread();
  if (!state.span && !thread) {
    const flat = profile.weights[state.weight].loads;
    for (let at = 0, path = 0; at < flat.length; at += 2) loads[(path += flat[at])] += flat[at + 1];
    return loads;
  }
  const { start, end } = state.span ?? { start: -Infinity, end: Infinity };
  for (const mark of marksOf(state.weight)) {
    if (thread && mark.thread !== thread.number) continue;
    if (profile.weights[state.weight].isTime)
      loads[mark.path] += Math.max(
        0,
        Math.min(end, mark.start + mark.weight) - Math.max(start, mark.start),
      );
    else if (mark.start >= start && mark.start <= end) loads[mark.path] += mark.weight;
  }
  return loads;
}

/** @param {?{depth: number}} parent */
const depthUnder = (parent) => (parent ? parent.depth + 1 : 0);

/** A box of the flame graph. Its children are worked out when they are first asked for. */
export class Branch {
  /** @param {?Branch} parent @param {number} func @param {number} total @param {(branch: Branch) => Branch[]} expand */
  constructor(parent, func, total, expand) {
    this.parent = parent;
    this.func = func;
    this.total = total;
    this.expand = expand;
    /** @type {number} */
    this.depth = depthUnder(parent);
    this.offset = 0;
    /** @type {?Branch[]} */
    this.known = null;
  }

  /** The heaviest first. @returns {Branch[]} */
  get children() {
    if (!this.known) {
      this.known = this.expand(this).sort((a, b) => b.total - a.total);
      this.known.reduce((offset, child) => (child.offset = offset) + child.total, this.offset);
    }
    return this.known;
  }
}

export class Tree {
  constructor() {
    this.loads = weighPaths();
    this.selves = new Float64Array(nodeCount);
    for (let path = 0; path < pathCount; path++) this.selves[nodeOfPath[path]] += this.loads[path];
    this.totals = this.selves.slice();
    for (let node = nodeCount - 1; node; node--) this.totals[parents[node]] += this.totals[node];
    this.total = this.totals[0];
  }

  /** Callers first. @param {?Branch} parent @param {number} node @returns {Branch} */
  upright(parent = null, node = 0) {
    return new Branch(parent, funcs[node], this.totals[node], (branch) => {
      const children = [];
      for (let child = firstChildren[node]; child; child = nextSiblings[child])
        if (this.totals[child]) children.push(this.upright(branch, child));
      return children;
    });
  }

  /** Leaves first. */
  inverted() {
    /** `members` has pairs: the node that a stack has come to, and its weight.
     * @param {Branch} parent @param {number[]} members @returns {Branch[]} */
    const split = (parent, members) => {
      /** @type {Map<number, {total: number, members: number[]}>} */
      const groups = new Map();
      for (let at = 0; at < members.length; at += 2) {
        const node = members[at];
        if (!node) continue;
        const group = groups.get(funcs[node]) ?? { total: 0, members: [] };
        groups.set(funcs[node], group);
        group.total += members[at + 1];
        group.members.push(parents[node], members[at + 1]);
      }
      return [...groups].map(
        ([func, group]) =>
          new Branch(parent, func, group.total, (branch) => split(branch, group.members)),
      );
    };
    /** @type {number[]} */
    const leaves = [];
    this.selves.forEach((self, node) => self && leaves.push(node, self));
    return new Branch(null, -1, this.total, (root) => split(root, leaves));
  }

  /** The weight of the stacks that have any of these functions. @param {boolean[]} isWanted */
  weightWith(isWanted) {
    const isUnder = new Uint8Array(nodeCount);
    let sum = 0;
    for (let node = 1; node < nodeCount; node++) {
      isUnder[node] = isUnder[parents[node]] || Number(isWanted[funcs[node]]);
      if (isUnder[node]) sum += this.selves[node];
    }
    return sum;
  }

  /** Each function that has weight. A stack counts once, however often the function is in it. */
  functions() {
    const costs = profile.functions.map((_, func) => ({ func, self: 0, total: 0 }));
    const onPath = new Int32Array(costs.length);
    for (let node = firstChildren[0]; node;) {
      costs[funcs[node]].self += this.selves[node];
      if (!onPath[funcs[node]]++) costs[funcs[node]].total += this.totals[node];
      let next = this.totals[node] ? firstChildren[node] : 0;
      for (; node && !next; node = parents[node]) {
        onPath[funcs[node]]--;
        next = nextSiblings[node];
      }
      node = next;
    }
    return costs.filter((cost) => cost.total);
  }

  /** A function's weight by frame, with what is called there; and its heaviest path. @param {number} func */
  linesOf(func) {
    const totals = this.loads.slice();
    for (let path = pathCount - 1; path; path--) totals[callerOf(path)] += totals[path];
    /** @type {Map<number, number>} */
    const lines = new Map();
    let heaviest = 0;
    for (let path = 1; path < pathCount; path++) {
      if (!totals[path] || functionOf(path) !== func) continue;
      const frame = frameNumberOf(path);
      let caller = callerOf(path);
      while (caller && frameNumberOf(caller) !== frame) caller = callerOf(caller);
      if (!caller) lines.set(frame, (lines.get(frame) ?? 0) + totals[path]);
      if (!heaviest || totals[path] > totals[heaviest]) heaviest = path;
    }
    return { lines, heaviest };
  }
}

let latest = { key: "", tree: /** @type {?Tree} */ (null) };

export function currentTree() {
  const key = JSON.stringify([state.weight, state.span, state.thread]);
  const tree = key === latest.key && latest.tree ? latest.tree : new Tree();
  latest = { key, tree };
  return tree;
}
