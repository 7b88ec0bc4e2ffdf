/* The timeline: its axis, the selected span, and the ways to move about. */
import { profile } from "./data.js";
import { bar, button, element, section } from "./dom.js";
import { moment, time } from "./figures.js";
import { inspect } from "./inspector.js";
import { label, outline, theme } from "./painting.js";
import { describeSlice, makeRows } from "./rows.js";
import { change, state, watch } from "./state.js";
import { Surface } from "./surface.js";

/**
 * @typedef {import("./data.js").Slice} Slice
 * @typedef {import("./rows.js").Row} Row
 * @typedef {import("./state.js").Span} Span
 */

const RULER = 22;
const MOST_HEIGHT = 440;
const LEAST_VIEW_NS = 200;
const LEAST_DRAG = 4;

class Timeline {
  constructor() {
    this.rows = makeRows(RULER);
    this.end =
      this.rows.reduce(
        (end, { slices }) => Math.max(end, slices.at(-1)?.end ?? 0),
        Math.max(profile.end, LEAST_VIEW_NS),
      ) * 1.004;
    this.view = { start: 0, end: this.end };
    this.row = this.rows[0];
    /** @type {?Slice} */
    this.slice = null;
    /** @type {?Span} the one that is being dragged */
    this.draft = null;
    this.status = element("span", { id: "timeline-status", "aria-live": "polite" });
    this.surface = new Surface(
      "Timeline. Up and down choose a row, left and right a slice, Enter selects its span. W and S zoom, A and D pan.",
      MOST_HEIGHT,
      (context) => this.paint(context),
    );
    this.surface.resize(RULER + this.rows.reduce((sum, row) => sum + row.height, 0));
    this.showAction();
    this.listenToPointer();
    this.listenToKeys();
  }

  /** @returns {import("./rows.js").Axis} */
  get axis() {
    const right = this.surface.width;
    const left = Math.round(Math.min(200, right / 4));
    const { start, end } = this.view;
    const scale = (right - left) / (end - start);
    return {
      left,
      right,
      x: (ns) => left + (ns - start) * scale,
      ns: (x) => start + (x - left) / scale,
    };
  }

  /** @param {number} start @param {number} length */
  show(start, length) {
    length = Math.max(LEAST_VIEW_NS, Math.min(length, this.end));
    start = Math.max(0, Math.min(start, this.end - length));
    this.view = { start, end: start + length };
    this.surface.redraw();
  }

  /** Where the tests and the GPU's work are a small part of the run, the view begins on them. */
  showAction() {
    const busy = this.rows.filter(({ kind }) => kind === "GPU" || kind === "tests");
    const start = Math.min(...busy.map(({ slices }) => slices[0].start));
    const length =
      Math.max(
        ...busy.map(({ slices }) => slices.reduce((last, { end }) => Math.max(last, end), 0)),
      ) - start;
    if (busy.length && length < this.end / 4) this.show(start - length / 10, length * 1.2);
  }

  /** @param {number} factor @param {number} [centre] which stays in place */
  zoom(factor, centre) {
    const { start, end } = this.view;
    const focus = this.slice ?? state.span ?? this.view;
    centre ??= Math.max(start, Math.min((focus.start + focus.end) / 2, end));
    this.show(centre - (centre - start) * factor, (end - start) * factor);
  }

  /** @param {number} part of the view */
  pan(part) {
    const length = this.view.end - this.view.start;
    this.show(this.view.start + part * length, length);
  }

  fit() {
    const { start, end } = state.span ?? this.slice ?? this.view;
    this.show(start - (end - start) / 20, (end - start) * 1.1);
  }

  /** @param {Row} row @param {?Slice} slice */
  choose(row, slice) {
    this.row = row;
    this.slice = slice;
    this.status.textContent = [row.title, ...(slice ? describeSlice(slice) : [])].join(": ");
    this.surface.reveal(row.top - RULER, row.top + row.height);
    if (!slice) return;
    if (slice.end < this.view.start || slice.start > this.view.end)
      this.pan((slice.start - this.view.start) / (this.view.end - this.view.start) - 0.5);
    const [title, length] = describeSlice(slice);
    const wait =
      slice.launcher && slice.count === 1
        ? `${time(Math.max(0, slice.start - slice.launch))} earlier`
        : "";
    inspect({
      title,
      facts: [
        ["On", row.title],
        ["Start", moment(slice.start, 1000)],
        ["Length", length],
        ["Launched", wait],
      ],
      stackTitle: row.kind === "GPU" ? "Launch stack" : "Stack",
      path: slice.path,
    });
  }

  /** @param {Row} row */
  toggleThread(row) {
    const title = row.title.slice(0, row.title.lastIndexOf(" "));
    if (row.thread)
      change({
        thread: state.thread?.number === row.thread ? null : { number: row.thread, title },
      });
  }

  selectSlice() {
    if (this.slice)
      change({
        span: { start: this.slice.start, end: Math.max(this.slice.end, this.slice.start + 1) },
      });
  }

  /** To the next slice; with Shift, or in a row that has none, it moves the span. @param {number} step @param {boolean} extend */
  sideways(step, extend) {
    const { slices } = this.row;
    const stride = (this.view.end - this.view.start) / 20;
    if (slices.length && !extend) {
      const at = this.slice
        ? slices.indexOf(this.slice) + step
        : slices.findIndex(({ end }) => end >= this.view.start);
      if (slices[at]) this.choose(this.row, slices[at]);
    } else if (!state.span) {
      change({ span: { start: this.view.start, end: this.view.start + stride } });
    } else {
      const start = Math.max(0, state.span.start + (extend ? 0 : step * stride));
      change({ span: { start, end: Math.max(start + stride, state.span.end + step * stride) } });
    }
  }

  listenToKeys() {
    /** @param {number} step */
    const vertically = (step) =>
      this.choose(this.rows[this.rows.indexOf(this.row) + step] ?? this.row, null);
    this.surface.onKeys({
      ArrowUp: () => vertically(-1),
      ArrowDown: () => vertically(1),
      ArrowLeft: (event) => this.sideways(-1, event.shiftKey),
      ArrowRight: (event) => this.sideways(1, event.shiftKey),
      Enter: () => (this.slice ? this.selectSlice() : this.toggleThread(this.row)),
      Escape: () => change({ span: null, thread: null }),
      w: () => this.zoom(0.5),
      s: () => this.zoom(2),
      a: () => this.pan(-0.2),
      d: () => this.pan(0.2),
      f: () => this.fit(),
    });
  }

  /** @param {number} y */
  rowAt(y) {
    return y < this.surface.top + RULER
      ? undefined
      : this.rows.find((row) => y < row.top + row.height);
  }

  /** @param {MouseEvent} event */
  click(event) {
    const { x, y } = this.surface.pointOf(event);
    const row = this.rowAt(y);
    if (row && x < this.axis.left) this.toggleThread(row);
    if (row) this.choose(row, (x >= this.axis.left && row.sliceAt(this.axis, x, y)) || null);
  }

  listenToPointer() {
    const { canvas } = this.surface;
    /** @type {?number} */
    let pressedAt = null;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      pressedAt = this.surface.pointOf(event).x;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      const { x, y } = this.surface.pointOf(event);
      const { axis } = this;
      if (pressedAt !== null && (this.draft || Math.abs(x - pressedAt) >= LEAST_DRAG)) {
        const [start, end] = [Math.min(x, pressedAt), Math.max(x, pressedAt)].map((edge) =>
          axis.ns(Math.max(axis.left, Math.min(edge, axis.right))),
        );
        this.draft = { start, end };
        this.surface.redraw();
      }
      const row = this.rowAt(y);
      const titles = row
        ? [row.title, ...(row.thread ? ["Click to see only this thread in the flame graph"] : [])]
        : [];
      this.surface.tip(
        event,
        this.draft
          ? [time(this.draft.end - this.draft.start)]
          : x < axis.left
            ? titles
            : (row?.describe(axis, x, y) ?? []),
      );
    });
    canvas.addEventListener("pointerup", (event) => {
      const span = this.draft;
      if (span && span.end > span.start) change({ span });
      else if (pressedAt !== null) this.click(event);
      this.draft = pressedAt = null;
    });
    canvas.addEventListener("pointercancel", () => (this.draft = pressedAt = null));
    canvas.addEventListener("dblclick", () => this.selectSlice());
    canvas.addEventListener(
      "wheel",
      (event) => {
        const sideways = event.shiftKey
          ? event.deltaX || event.deltaY
          : Math.abs(event.deltaX) > Math.abs(event.deltaY)
            ? event.deltaX
            : 0;
        if (event.ctrlKey || event.metaKey)
          this.zoom(Math.exp(event.deltaY / 250), this.axis.ns(this.surface.pointOf(event).x));
        else if (sideways) this.pan(sideways / this.surface.width);
        else return;
        event.preventDefault();
      },
      { passive: false },
    );
  }

  /** @param {CanvasRenderingContext2D} context */
  paintRuler(context) {
    const { axis, surface } = this;
    const least = axis.ns(axis.left + 100) - this.view.start;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
    context.fillStyle = theme.card;
    context.fillRect(0, surface.top, axis.right, RULER);
    const length = this.view.end - this.view.start;
    if (length < this.end)
      label(
        context,
        `${time(length)} of ${time(profile.end)}`,
        8,
        surface.top + RULER / 2,
        axis.left - 12,
        theme.accent,
      );

    for (
      let tick = Math.ceil(this.view.start / step);
      step >= 1 && tick * step < this.view.end;
      tick++
    ) {
      context.fillStyle = theme.line;
      context.fillRect(axis.x(tick * step), surface.top + 4, 1, RULER - 4);
      label(
        context,
        moment(tick * step, step),
        axis.x(tick * step) + 4,
        surface.top + RULER / 2,
        96,
        theme.dim,
      );
    }
  }

  /** From the call that launched the chosen activity. @param {CanvasRenderingContext2D} context */
  paintChoice(context) {
    const { axis, slice } = this;
    if (!slice) return;
    const box = this.row.boxOf(axis, slice);
    if (box.width >= 0) outline(context, box);
    const source = this.rows.find(
      ({ kind, thread }) => kind === "API" && thread === slice.launcher,
    );
    if (!source) return;
    const [x, y] = [axis.x(slice.start), box.y + box.height / 2];
    context.beginPath();
    context.moveTo(axis.x(slice.launch), source.top + 11);
    context.quadraticCurveTo(axis.x(slice.launch) - 24, y, x, y);
    context.moveTo(x - 6, y - 4);
    context.lineTo(x, y);
    context.lineTo(x - 6, y + 4);
    context.strokeStyle = theme.text;
    context.lineWidth = 1.5;
    context.stroke();
  }

  /** @param {CanvasRenderingContext2D} context */
  paintFailures(context) {
    const { axis } = this;
    const labelled = new Set();
    for (const { image, time: ns, text } of profile.failures) {
      const own = this.rows.filter((row) => row.image === image);
      const last = own.at(-1);
      const x = axis.x(ns);
      if (!last || x < axis.left || x > axis.right) continue;
      context.fillStyle = theme.bad;
      context.fillRect(x - 1, own[0].top, 2, last.top + last.height - own[0].top);
      const width = context.measureText(text).width;
      if (!labelled.has(image))
        label(
          context,
          text,
          x + width + 8 < axis.right ? x + 5 : x - width - 5,
          own[0].top + 11,
          width + 1,
          theme.bad,
        );
      labelled.add(image);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  paint(context) {
    const { axis, surface } = this;
    if (axis.right <= 0) return;
    const shown = this.rows.filter(
      (row) => row.top + row.height > surface.top && row.top < surface.top + surface.height,
    );
    const hasFocus = document.activeElement === surface.canvas;
    for (const row of shown) {
      context.fillStyle = theme.stripe;
      context.fillRect(0, row.top, axis.right, row.kind ? 1 : row.height);
      context.fillStyle = theme.wash;
      if (row.thread && row.thread === state.thread?.number)
        context.fillRect(0, row.top, axis.left, row.height);
      context.fillStyle = theme.accent;
      if (row === this.row && hasFocus) context.fillRect(2, row.top, 3, row.height);
      label(
        context,
        row.title,
        row.kind ? 14 : 8,
        row.top + 12,
        (row.kind ? axis.left : axis.right * 0.6) - 18,
        row.kind ? theme.dim : theme.text,
      );
    }
    context.save();
    context.beginPath();
    context.rect(axis.left, surface.top, axis.right, surface.height);
    context.clip();
    for (const row of shown) row.paint(context, axis);
    this.paintFailures(context);
    this.paintChoice(context);
    context.restore();
    this.paintRuler(context);
    const span = this.draft ?? state.span;
    if (!span || span.end < this.view.start) return;
    const [from, to] = [
      Math.max(axis.x(span.start), axis.left),
      Math.min(axis.x(span.end), axis.right + 2),
    ];
    context.fillStyle = theme.wash;
    context.fillRect(from, surface.top, to - from, surface.height);
    context.fillStyle = theme.accent;
    for (const x of [from, to]) context.fillRect(x, surface.top, 1, surface.height);
  }
}

export function addTimeline() {
  if (!profile.tracks.length && !profile.levels.length) return;
  const timeline = new Timeline();
  /** @type {typeof state.span} The fields are left as they were typed. */
  let typed = null;
  const [from, to] = ["from", "to"].map((id) =>
    element("input", {
      id,
      type: "number",
      min: "0",
      step: "any",
      placeholder: id,
      "aria-label": `Span ${id}, in seconds`,
    }),
  );
  for (const input of [from, to])
    input.addEventListener("change", () => {
      const span = {
        start: Number(from.value) * 1e9,
        end: to.value ? Number(to.value) * 1e9 : timeline.end,
      };
      typed = from.value || to.value ? span : null;
      if (span.end > span.start) change({ span: typed });
    });
  const clear = button("Clear", () => change({ span: null, thread: null }));
  const hint =
    "Drag, or double-click a slice, to filter the flame graph · Ctrl+wheel or W/S zooms · A/D pans · arrows and Enter choose";
  section(
    "timeline",
    "Timeline",
    bar(
      "Timeline",
      button("+", () => timeline.zoom(0.5), { "aria-label": "Zoom in" }),
      button("−", () => timeline.zoom(2), { "aria-label": "Zoom out" }),
      button("Fit selection", () => timeline.fit()),
      button("Whole run", () => timeline.show(0, Infinity)),
      element("span", { class: "push dim" }, "Span in seconds"),
      from,
      to,
      clear,
    ),
    timeline.surface.root,
    element("p", { class: "legend" }, timeline.status, element("span", { class: "push" }, hint)),
  );
  watch(["span", "thread", "dark"], () => {
    if (!typed || state.span !== typed) {
      from.value = state.span ? (state.span.start / 1e9).toFixed(6) : "";
      to.value = state.span ? (state.span.end / 1e9).toFixed(6) : "";
    }
    clear.disabled = !state.span && !state.thread;
    timeline.surface.redraw();
  });
}
