/* The flame graph, with its root at the top. */
import { profile } from "./data.js";
import { bar, button, element, section, swatch } from "./dom.js";
import { amount, count, moment, share } from "./figures.js";
import { inspectFunction } from "./inspector.js";
import { colourOfFunction, label, labelledBox, outline, theme } from "./painting.js";
import { change, state, watch } from "./state.js";
import { Surface } from "./surface.js";
import { chosenThread, currentTree } from "./tree.js";

/** @typedef {import("./tree.js").Branch} Branch */

const ROW = 19;
const LEAST_ROWS = 5;
const MOST_HEIGHT = 560;
const LEAST_SHARE = 1 / 2000;

/** Plain text in any case, or /an expression/. @param {string} search */
function matchesOf(search) {
  const wanted = search.toLowerCase();
  /** @type {(name: string) => boolean} */
  let test = (name) => Boolean(wanted) && name.toLowerCase().includes(wanted);
  try {
    const expression = /^\/.+\/$/.test(search) ? new RegExp(search.slice(1, -1)) : null;
    if (expression) test = (name) => expression.test(name);
  } catch {
    /* One that is still being typed counts as text. */
  }
  return profile.functions.map(({ name }) => test(name));
}

/** @param {Branch} branch */
const nameOf = (branch) => profile.functions[branch.func]?.name ?? "all";

function scopeText() {
  const { span } = state;
  const step = span ? (span.end - span.start) / 100 : 1;
  const parts = [
    span ? `${moment(span.start, step)} to ${moment(span.end, step)}` : "",
    chosenThread()?.title ?? "",
  ].filter(Boolean);
  const isEstimate = parts.length && profile.weights[state.weight].thinned;
  return `${isEstimate ? "about " : ""}${amount(state.weight, currentTree().total)} in ${parts.join(", ") || "the whole run"}`;
}

class Flame {
  constructor() {
    this.surface = new Surface(
      "Flame graph. Arrow keys move, Enter zooms, Escape zooms out.",
      MOST_HEIGHT,
      (context) => this.paint(context),
    );
    this.status = element("p", { id: "flame-status", class: "status", "aria-live": "polite" });
    this.root = currentTree().upright();
    this.zoomed = this.root;
    this.cursor = this.root;
    /** @type {Branch[][]} by depth */
    this.rows = [];
    /** @type {boolean[]} */
    this.matches = [];
    this.listen();
  }

  /** The zoom stays on the same functions, as far as the new tree has them. */
  rebuild() {
    const trail = [];
    for (let branch = this.zoomed; branch.parent; branch = branch.parent)
      trail.unshift(branch.func);
    this.root = state.inverted ? currentTree().inverted() : currentTree().upright();
    /** @type {Branch | undefined} */
    let same = this.root;
    for (const func of trail) same = same?.children.find((child) => child.func === func);
    this.zoom(same ?? this.root);
  }

  /** @param {Branch} branch */
  zoom(branch) {
    this.zoomed = branch;
    this.rows = [];
    for (let above = branch.parent; above; above = above.parent) this.rows.unshift([above]);
    for (let row = [branch]; row.length; row = row.flatMap((shown) => this.visibleChildren(shown)))
      this.rows.push(row);
    this.surface.resize(Math.max(LEAST_ROWS, this.rows.length) * ROW);
    this.point(branch);
  }

  /** @param {Branch} branch */
  visibleChildren(branch) {
    return branch.children.filter((child) => child.total >= this.zoomed.total * LEAST_SHARE);
  }

  /** @param {Branch | null | undefined} branch */
  point(branch) {
    if (!branch) return;
    this.cursor = branch;
    const zoomed = this.zoomed.parent ? `Zoomed to ${nameOf(this.zoomed)}. ` : "";
    this.status.textContent = zoomed + this.describe(branch).join(": ");
    this.surface.reveal(branch.depth * ROW, (branch.depth + 2) * ROW);
  }

  /** @param {Branch} branch */
  describe(branch) {
    return [
      nameOf(branch),
      `${amount(state.weight, branch.total)}, ${share(branch.total, this.root.total)}`,
    ];
  }

  /** @param {Branch} branch */
  boxOf(branch) {
    const { width } = this.surface;
    const y = branch.depth * ROW;
    if (branch.depth <= this.zoomed.depth) return { x: 0, y, width, height: ROW };
    const scale = width / this.zoomed.total;
    return {
      x: (branch.offset - this.zoomed.offset) * scale,
      y,
      width: branch.total * scale,
      height: ROW,
    };
  }

  /** @param {CanvasRenderingContext2D} context */
  paint(context) {
    if (!this.root.total) {
      label(
        context,
        "Nothing of this kind falls within the selection.",
        10,
        ROW,
        this.surface.width,
        theme.dim,
      );
      return;
    }
    const { top, height } = this.surface;
    for (const branch of this.rows
      .slice(Math.floor(top / ROW), Math.ceil((top + height) / ROW))
      .flat()) {
      const func = profile.functions[branch.func] ?? { name: "", language: "mark" };
      const isMatch = this.matches[branch.func];
      context.globalAlpha =
        !isMatch && (state.search || branch.depth < this.zoomed.depth) ? 0.55 : 1;
      labelledBox(
        context,
        this.boxOf(branch),
        isMatch ? theme.match : colourOfFunction(func),
        nameOf(branch),
      );
    }
    context.globalAlpha = 1;
    if (this.cursor.parent || document.activeElement === this.surface.canvas)
      outline(context, this.boxOf(this.cursor));
  }

  /** @param {MouseEvent} event */
  branchAt(event) {
    const { x, y } = this.surface.pointOf(event);
    return this.rows[Math.floor(y / ROW)]?.find((branch) => {
      const box = this.boxOf(branch);
      return x >= box.x && x < box.x + Math.max(box.width, 1);
    });
  }

  /** @param {Branch | undefined} branch */
  choose(branch) {
    if (!branch) return;
    this.zoom(branch);
    if (branch.parent) inspectFunction(branch.func);
  }

  /** @param {number} step */
  sideways(step) {
    const row = this.rows[this.cursor.depth];
    this.point(row[row.indexOf(this.cursor) + step]);
  }

  /** Goes to the next match, the heaviest first. */
  nextMatch() {
    const found = this.rows
      .flat()
      .filter((branch) => this.matches[branch.func])
      .sort((a, b) => b.total - a.total);
    this.point(found[(found.indexOf(this.cursor) + 1) % found.length]);
    if (found.length) inspectFunction(this.cursor.func);
  }

  listen() {
    const { canvas } = this.surface;
    canvas.addEventListener("click", (event) => this.choose(this.branchAt(event)));
    canvas.addEventListener("pointermove", (event) => {
      const branch = this.branchAt(event);
      const module = branch && profile.functions[branch.func]?.module;
      canvas.style.cursor = branch ? "pointer" : "";
      this.surface.tip(
        event,
        branch ? [...this.describe(branch), ...(module ? [module] : [])] : [],
      );
    });
    this.surface.onKeys({
      ArrowUp: () => this.point(this.cursor.parent),
      ArrowDown: () =>
        this.point(this.rows[this.cursor.depth + 1]?.find(({ parent }) => parent === this.cursor)),
      ArrowLeft: () => this.sideways(-1),
      ArrowRight: () => this.sideways(1),
      Enter: () => this.choose(this.cursor),
      Escape: () => this.zoom(this.root),
      n: () => this.nextMatch(),
    });
  }
}

export function addFlameGraph() {
  const flame = new Flame();
  const weights = profile.weights.map(({ title }, weight) =>
    button(title, () => change({ weight })),
  );
  const invert = button("Inverted", () => change({ inverted: !state.inverted }));
  const search = element("input", {
    id: "search",
    type: "search",
    placeholder: "Search ( / )",
    "aria-label": "Search for a function, by text or /expression/",
  });
  const found = element("span", { id: "found", class: "status", "aria-live": "polite" });
  const scope = element("span", { id: "scope", class: "push bold" });
  const legend = element("div", { class: "legend" });
  search.addEventListener("input", () => change({ search: search.value }));
  search.addEventListener("keydown", (event) => event.key === "Enter" && flame.nextMatch());
  const reset = button("Zoom out", () => flame.zoom(flame.root));
  section(
    "flame",
    "Flame graph",
    bar("Flame graph", ...weights, invert, reset, search, found, scope),
    flame.surface.root,
    flame.status,
    legend,
  );

  watch(["weight", "inverted", "span", "thread"], () => {
    weights.forEach((entry, weight) => {
      entry.disabled = !profile.weights[weight].loads.length;
      entry.setAttribute("aria-pressed", String(weight === state.weight));
    });
    invert.setAttribute("aria-pressed", String(state.inverted));
    scope.textContent = scopeText();
    flame.rebuild();
  });
  watch(["weight", "span", "thread", "search"], () => {
    const tree = currentTree();
    flame.matches = matchesOf(state.search);
    search.value = state.search;
    const functions = state.search
      ? tree.functions().filter(({ func }) => flame.matches[func]).length
      : 0;
    found.textContent =
      state.search &&
      `${count(functions)} found, in ${share(tree.weightWith(flame.matches), tree.total)}`;
    flame.surface.redraw();
  });
  watch(["dark"], () => {
    const languages = new Set(profile.functions.map(({ language }) => language));
    languages.delete("mark");
    legend.replaceChildren(
      ...[...languages]
        .sort()
        .map((language) =>
          element("span", {}, swatch(colourOfFunction({ name: "", language })), language),
        ),
      element(
        "span",
        { class: "push" },
        "Click or Enter zooms · arrows move · N finds the next match · Esc zooms out",
      ),
    );
    flame.surface.redraw();
  });
}
