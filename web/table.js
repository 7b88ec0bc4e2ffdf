/* A table that can be sorted and filtered, and whose rows can be chosen. */
import { bar, button, element } from "./dom.js";
import { share } from "./figures.js";
import { watch } from "./state.js";

/**
 * A column with no `format` is text. One with a `whole` has a bar behind each value.
 * @template Row
 * @typedef {{heading: string, value: (row: Row) => number | string, format?: (value: number) => string,
 *   whole?: () => number}} Column
 */

const ROWS_AT_A_TIME = 100;

/** @template Row */
export class Table {
  /**
   * @param {string} title @param {Column<Row>[]} columns @param {(row: Row) => void} choose
   * @param {(row: Row) => boolean} isCurrent whether it is the selection, or the process filter
   */
  constructor(title, columns, choose, isCurrent) {
    this.columns = columns;
    this.choose = choose;
    this.isCurrent = isCurrent;
    /** @type {Row[]} */
    this.visible = [];
    /** @type {Row[]} */
    this.rows = [];
    /** With a sign of 0, the rows stay in the order in which they came. */
    this.order = { column: 0, sign: -1 };
    this.shown = ROWS_AT_A_TIME;
    this.headings = columns.map(({ heading, format }, column) =>
      element(
        "th",
        { scope: "col", class: format ? "" : "text" },
        button(heading, () => this.sortBy(column)),
      ),
    );
    this.body = element("tbody");
    this.filter = element("input", {
      type: "search",
      placeholder: "Filter",
      "aria-label": `Filter ${title}`,
    });
    this.caption = element("span", { class: "dim" });
    this.more = button("Show more", () => this.render(this.shown * 4));
    this.filter.addEventListener("input", () => this.render());
    this.body.addEventListener("keydown", (event) => this.onKey(event));
    const table = element(
      "table",
      {},
      element("thead", {}, element("tr", {}, ...this.headings)),
      this.body,
    );
    this.root = element(
      "div",
      {},
      bar(title, this.filter, this.caption),
      element("div", { class: "rows" }, table, this.more),
    );
    watch(["selection", "process"], () => this.markCurrent());
  }

  markCurrent() {
    this.visible.forEach((row, at) =>
      this.body.children[at].setAttribute("aria-current", String(this.isCurrent(row))),
    );
  }

  /** @param {number} column */
  sortBy(column) {
    const first = this.columns[column].format ? -1 : 1;
    this.order = { column, sign: (column === this.order.column && -this.order.sign) || first };
    this.render();
  }

  /** Only one row is a stop for Tab. @param {KeyboardEvent} event */
  onKey(event) {
    const row = event.target;
    if (!(row instanceof HTMLElement)) return;
    const next = {
      ArrowDown: row.nextElementSibling,
      ArrowUp: row.previousElementSibling,
      Home: this.body.firstElementChild,
      End: this.body.lastElementChild,
    }[event.key];
    if (event.key === "Enter") row.click();
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
  }

  /** @param {Row} row @param {number} index */
  lineFor(row, index) {
    const cells = this.columns.map(({ value, format, whole }) => {
      const text = format ? format(Number(value(row))) : String(value(row));
      const cell = element(
        "td",
        format ? { class: "share" } : { class: "text", title: text },
        text,
      );
      if (whole) cell.style.setProperty("--share", share(Number(value(row)), whole()));
      return cell;
    });
    const line = element("tr", { tabindex: index ? "-1" : "0" }, ...cells);
    line.addEventListener("click", () => this.choose(row));
    return line;
  }

  render(shown = ROWS_AT_A_TIME) {
    const { value } = this.columns[this.order.column];
    const wanted = this.filter.value.toLowerCase();
    const rows = this.rows
      .filter(
        (row) =>
          !wanted ||
          this.columns.some(
            (column) => !column.format && String(column.value(row)).toLowerCase().includes(wanted),
          ),
      )
      .sort(
        (a, b) => this.order.sign * (Number(value(a) > value(b)) - Number(value(a) < value(b))),
      );
    this.shown = shown;
    this.headings.forEach((heading, column) =>
      heading.setAttribute(
        "aria-sort",
        column !== this.order.column || !this.order.sign
          ? "none"
          : this.order.sign > 0
            ? "ascending"
            : "descending",
      ),
    );
    const hadFocus = this.body.contains(document.activeElement);
    this.visible = rows.slice(0, shown);
    this.body.replaceChildren(...this.visible.map((row, index) => this.lineFor(row, index)));
    this.markCurrent();
    if (hadFocus) (this.body.querySelector("tr") ?? this.filter).focus({ preventScroll: true });
    this.more.hidden = rows.length <= shown;
  }

  /** @param {Row[]} rows @param {string} caption */
  fill(rows, caption) {
    this.rows = rows;
    this.caption.textContent = caption;
    this.render();
  }
}
