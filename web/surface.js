/* A drawing of any height. Only the part that is scrolled into view is on the canvas. */
import { element, find } from "./dom.js";
import { prepare } from "./painting.js";

export class Surface {
  /**
   * @param {string} description @param {number} mostHeight
   * @param {(context: CanvasRenderingContext2D) => void} paint in the drawing's own coordinates
   */
  constructor(description, mostHeight, paint) {
    this.paint = paint;
    this.mostHeight = mostHeight;
    this.canvas = element("canvas", {
      tabindex: "0",
      role: "application",
      "aria-label": description,
    });
    this.content = element("div", {}, this.canvas);
    this.root = element("div", { class: "scroller", tabindex: "-1" }, this.content);
    this.width = 0;
    this.height = 0;
    this.isDue = false;
    this.root.addEventListener("scroll", () => this.redraw());
    for (const type of ["focus", "blur"]) this.canvas.addEventListener(type, () => this.redraw());
    this.canvas.addEventListener("pointerleave", () => this.tip(null, []));
    new ResizeObserver(() => this.redraw()).observe(this.content);
  }

  get top() {
    return this.root.scrollTop;
  }

  /** @param {number} height */
  resize(height) {
    this.height = Math.min(height, this.mostHeight);
    this.content.style.height = `${height}px`;
    this.root.style.height = `${this.height + 2}px`;
    this.root.style.overflow = height > this.height ? "hidden auto" : "hidden";
    this.redraw();
  }

  redraw() {
    if (this.isDue) return;
    this.isDue = true;
    requestAnimationFrame(() => {
      this.isDue = false;
      this.width = this.content.clientWidth;
      this.canvas.width = Math.round(this.width * devicePixelRatio);
      this.canvas.height = Math.round(this.height * devicePixelRatio);
      this.canvas.style.width = `${this.width}px`;
      this.canvas.style.height = `${this.height}px`;
      const context = this.canvas.getContext("2d");
      if (!context) return;
      context.scale(devicePixelRatio, devicePixelRatio);
      context.translate(0, -this.top);
      prepare(context);
      this.paint(context);
    });
  }

  /** Scrolls so that this much is in view. @param {number} top @param {number} bottom */
  reveal(top, bottom) {
    this.root.scrollTop = Math.min(top, Math.max(this.top, bottom - this.height));
    this.redraw();
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const bounds = this.canvas.getBoundingClientRect();
    return { x: event.clientX - bounds.left, y: event.clientY - bounds.top + this.top };
  }

  /**
   * The first click of two may zoom, or open the panel under the pointer. So the second click never
   * acts by its position. @param {(event: MouseEvent) => void} single @param {() => void} double
   */
  onClicks(single, double) {
    let wasHere = false;
    this.canvas.addEventListener("click", single);
    /** @param {MouseEvent} event */
    const intercept = (event) => {
      if (event.detail < 2) wasHere = event.target === this.canvas;
      if (event.detail < 2 || !wasHere) return;
      event.preventDefault();
      event.stopPropagation();
      if (event.type === "mousedown") double();
    };
    addEventListener("mousedown", intercept, true);
    addEventListener("click", intercept, true);
  }

  /** @param {Record<string, (event: KeyboardEvent) => void>} actions by key */
  onKeys(actions) {
    this.canvas.addEventListener("keydown", (event) => {
      if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey)
        return;
      event.preventDefault();
      actions[event.key](event);
    });
  }

  /** Shows lines beside the pointer, or nothing. @param {?MouseEvent} event @param {string[]} lines */
  tip(event, lines) {
    const tip = find("#tip");
    tip.hidden = !lines.length;
    if (!event || tip.hidden) return;
    tip.replaceChildren(
      ...lines.map((line, i) => element("div", { class: i ? "dim" : "bold" }, line.slice(0, 400))),
    );
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    const fitsBelow = event.clientY + tip.offsetHeight + 20 < innerHeight;
    tip.style.top = `${event.clientY + (fitsBelow ? 16 : -tip.offsetHeight - 8)}px`;
  }
}
