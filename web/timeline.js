/* The timeline: its axis, the selected span, and the ways to move about. */
import { profile } from "./data.js";
import { bar, button, element, section } from "./dom.js";
import { moment, time } from "./figures.js";
import { label, outline, theme } from "./painting.js";
import { describeSlice, makeRows } from "./rows.js";
import { spanAround, troubleSpan, unfinishedWork, widened } from "./show.js";
import { makeSpanFields } from "./span_fields.js";
import { change, isChosen, state, watch } from "./state.js";
import { Surface } from "./surface.js";

/**
 * @typedef {import("./data.js").Slice} Slice
 * @typedef {import("./rows.js").Row} Row
 * @typedef {import("./state.js").Span} Span
 */

const RULER = 22;
const MOST_HEIGHT = 440;
const LEAST_VIEW_NS = 200;
const MOST_FAILURE_LABELS = 2;
const LEAST_DRAG = 4;

class Timeline {
  constructor() {
    this.allRows = makeRows();
    this.rows = this.allRows;
    const last = this.rows.reduce(
      (end, { slices }) => Math.max(end, slices.at(-1)?.end ?? 0),
      Math.max(profile.end, profile.start + LEAST_VIEW_NS),
    );
    this.length = (last - profile.start) * 1.004;
    this.firstView = this.findAction();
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

  /** @returns {Span} */
  get view() {
    const { start, end } = state.view ?? this.firstView;
    const length = Math.max(LEAST_VIEW_NS, Math.min(end - start, this.length));
    const from = Math.max(profile.start, Math.min(start, profile.start + this.length - length));
    return { start: from, end: from + length };
  }

  /** @param {number} start @param {number} length */
  show(start, length) {
    length = Math.max(LEAST_VIEW_NS, Math.min(length, this.length));
    start = Math.max(profile.start, Math.min(start, profile.start + this.length - length));
    change({ view: { start: Math.round(start), end: Math.round(start + length) } }, "timeline");
  }

  /** Where the tests, the GPU's work and any trouble are a small part of the run, the view begins on them. */
  findAction() {
    const busy = this.rows.filter(({ kind }) => kind === "GPU" || kind === "tests");
    const slices = busy.flatMap((row) => row.slices);
    const trouble = troubleSpan();
    const action = slices.length ? spanAround(trouble ? [...slices, trouble] : slices) : null;
    return action && action.end - action.start < this.length / 4
      ? widened(action)
      : { start: profile.start, end: profile.start + this.length };
  }

  layOut() {
    this.rows = this.allRows.filter(({ image }) => isChosen(image));
    this.surface.resize(this.rows.reduce((y, row) => (row.top = y) + row.height, RULER));
    this.row = this.rows.includes(this.row) ? this.row : (this.rows[0] ?? this.row);
  }

  /** @param {string} selection */
  findSlice(selection) {
    const [kind, track, index] = selection.split(":");
    const row =
      kind === "slice" ? this.rows.find((other) => other.track === Number(track)) : undefined;
    return { row, slice: row?.slices[Number(index)] ?? null };
  }

  followSelection() {
    const { row, slice } = this.findSlice(state.selection);
    this.slice = slice;
    if (row || this.status.textContent) this.point(row ?? this.row);
  }

  /** @param {Row} row */
  point(row) {
    this.row = row;
    this.status.textContent = [row.title, ...(this.slice ? describeSlice(this.slice) : [])].join(
      ": ",
    );
    this.surface.reveal(row.top - RULER, row.top + row.height);
  }

  /** With many rows, the one with trouble may begin out of view. */
  revealTrouble() {
    const row =
      this.findSlice(unfinishedWork()[0]?.selection ?? "").row ??
      this.rows.find(({ image }) => image === profile.failures[0]?.image);
    if (row) this.surface.reveal(row.top - RULER, row.top + row.height + MOST_HEIGHT / 4);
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
    if (slice || this.slice)
      change(
        { selection: slice ? `slice:${row.track}:${row.slices.indexOf(slice)}` : "" },
        "timeline",
      );
    this.point(row);
    const { start, end } = this.view;
    if (slice && (slice.end < start || slice.start > end))
      this.pan((slice.start - start) / (end - start) - 0.5);
  }

  /** @param {Row} row */
  toggleThread(row) {
    if (row.thread) change({ thread: state.thread === row.thread ? 0 : row.thread });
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
    const stride = Math.round((this.view.end - this.view.start) / 20);
    if (slices.length && !extend) {
      const at = this.slice
        ? slices.indexOf(this.slice) + step
        : slices.findIndex(({ end }) => end >= this.view.start);
      if (slices[at]) this.choose(this.row, slices[at]);
    } else if (!state.span) {
      change({ span: { start: this.view.start, end: this.view.start + stride } });
    } else {
      const start = Math.max(0, state.span.start + (extend ? 0 : step * stride));
      change(
        { span: { start, end: Math.max(start + stride, state.span.end + step * stride) } },
        "span",
      );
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
      Home: () => this.choose(this.row, this.row.slices[0] ?? null),
      End: () => this.choose(this.row, this.row.slices.at(-1) ?? null),
      Enter: () => (this.slice ? this.selectSlice() : this.toggleThread(this.row)),
      Escape: () => change({ span: null, thread: 0, selection: "" }),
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
          Math.round(axis.ns(Math.max(axis.left, Math.min(edge, axis.right)))),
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
    let hasDragged = false;
    canvas.addEventListener("pointerup", () => {
      const span = this.draft;
      hasDragged = Boolean(span && span.end > span.start);
      this.draft = pressedAt = null;
      if (hasDragged) change({ span });
    });
    this.surface.onClicks(
      (event) => hasDragged || this.click(event),
      () => this.selectSlice(),
    );
    canvas.addEventListener("pointercancel", () => (this.draft = pressedAt = null));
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
    if (length < this.length - 1)
      label(
        context,
        `${time(length)} of ${time(profile.end - profile.start)}`,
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
    /** @type {Map<number, number>} by image */
    const labels = new Map();
    for (const { image, time: ns, text } of profile.failures) {
      const own = this.rows.filter((row) => row.image === image);
      const last = own.at(-1);
      const x = axis.x(ns);
      if (!last || x < axis.left || x > axis.right) continue;
      context.fillStyle = theme.bad;
      context.fillRect(x - 1, own[0].top, 2, last.top + last.height - own[0].top);
      const above = labels.get(image) ?? 0;
      labels.set(image, above + 1);
      if (above >= MOST_FAILURE_LABELS) continue;
      const width = context.measureText(text).width;
      const left = x + width + 8 < axis.right ? x + 5 : x - width - 5;
      const top =
        Math.max(own[0].top, Math.min(this.surface.top + RULER, last.top)) + 3 + 16 * above;
      context.fillStyle = theme.card;
      context.fillRect(left - 2, top, width + 4, 16);
      label(context, text, left, top + 8, width + 1, theme.bad);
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
      if (row.thread && row.thread === state.thread)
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
  const { complaint, fields, refill } = makeSpanFields();
  const clear = button("Clear", () => {
    change({ span: null, thread: 0 });
    refill();
  });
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
      button(profile.scope === "the whole run" ? "Whole run" : "Whole export", () =>
        timeline.show(0, Infinity),
      ),
      complaint,
      element("span", { class: "push dim" }, "Span in seconds"),
      ...fields,
      clear,
    ),
    timeline.surface.root,
    element("p", { class: "legend" }, timeline.status, element("span", { class: "push" }, hint)),
  );
  watch(["process"], () => timeline.layOut());
  timeline.revealTrouble();
  watch(["process", "selection"], () => timeline.followSelection());
  watch(["span", "thread", "view", "selection", "dark"], () => timeline.surface.redraw());
}
