/* Sortable tables of functions, kernels, API calls and leaks. */
import { profile } from "./data.js";
import { bar, button, element, section } from "./dom.js";
import { amount, bytes, count, share, time } from "./figures.js";
import { inspect, inspectFunction } from "./inspector.js";
import { state, watch } from "./state.js";
import { currentTree } from "./tree.js";

/**
 * A column with no `format` is text. One with a `whole` has a bar behind each value.
 * @template Row
 * @typedef {{heading: string, value: (row: Row) => number | string, format?: (value: number) => string,
 *   whole?: () => number}} Column
 */

const ROWS_AT_A_TIME = 100;

/** @template Row */
class Table {
  /**
   * @param {string} id @param {string} title @param {Column<Row>[]} columns
   * @param {(row: Row) => void} choose
   */
  constructor(id, title, columns, choose) {
    this.columns = columns;
    this.choose = choose;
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
    section(
      id,
      title,
      bar(title, this.filter, this.caption),
      element("div", { class: "rows" }, table, this.more),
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
    const next =
      event.key === "ArrowDown"
        ? row.nextElementSibling
        : event.key === "ArrowUp"
          ? row.previousElementSibling
          : null;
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
    line.addEventListener("click", () => {
      for (const other of this.body.children)
        other.setAttribute("aria-current", String(other === line));
      this.choose(row);
    });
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
    this.body.replaceChildren(
      ...rows.slice(0, shown).map((row, index) => this.lineFor(row, index)),
    );
    this.more.hidden = rows.length <= shown;
  }

  /** @param {Row[]} rows @param {string} caption */
  fill(rows, caption) {
    this.rows = rows;
    this.caption.textContent = caption;
    this.render();
  }
}

function addFunctions() {
  const whole = () => currentTree().total;
  /** @param {number} value */
  const format = (value) => `${amount(state.weight, value)} · ${share(value, whole())}`;
  /** @type {Column<{func: number, self: number, total: number}>[]} */
  const columns = [
    { heading: "Self", value: (row) => row.self, format, whole },
    { heading: "Total", value: (row) => row.total, format, whole },
    { heading: "Function", value: (row) => profile.functions[row.func].name },
    { heading: "Module", value: (row) => profile.functions[row.func].module },
  ];
  const table = new Table("functions", "Functions", columns, (row) => inspectFunction(row.func));
  watch(["weight", "span", "thread"], () =>
    table.fill(
      currentTree().functions(),
      `${profile.weights[state.weight].title}, as in the flame graph`,
    ),
  );
}

/** @param {(value: number) => string} format @returns {(value: number) => string} */
const unlessZero = (format) => (value) => (value ? format(value) : "");

/** @param {string} id @param {string} title @param {import("./data.js").GpuRow[]} rows @param {string} stackTitle */
function addGpuTable(id, title, rows, stackTitle) {
  if (!rows.length) return;
  const sum = rows.reduce((total, row) => total + row.total, 0);
  /** @type {Column<import("./data.js").GpuRow>[]} */
  const columns = [
    {
      heading: "Time",
      value: (row) => row.total,
      format: (ns) => `${time(ns)} · ${share(ns, sum)}`,
      whole: () => sum,
    },
    { heading: "Calls", value: (row) => row.calls, format: count },
    { heading: "Mean", value: (row) => row.total / (row.timed || 1), format: unlessZero(time) },
    { heading: "Least", value: (row) => row.least, format: unlessZero(time) },
    { heading: "Most", value: (row) => row.most, format: unlessZero(time) },
    rows === profile.calls
      ? { heading: "Failed", value: (row) => row.failed, format: unlessZero(count) }
      : { heading: "Bytes", value: (row) => row.bytes, format: unlessZero(bytes) },
    { heading: "Name", value: (row) => row.name },
    { heading: "First from", value: (row) => row.site },
  ];
  new Table(id, title, columns, ({ name, calls, timed, total, shape, path }) =>
    inspect({
      title: name,
      facts: [
        ["Time", time(total)],
        ["Calls", count(calls)],
        ["Without a time", unlessZero(count)(calls - timed)],
        ["Shape", shape],
      ],
      stackTitle,
      path,
    }),
  ).fill(rows, `${time(sum)} in the whole run`);
}

function addLeaks() {
  if (!profile.leaks.length) return;
  /** @type {Record<string, string>} */
  const verdicts = { leak: "leak", held_at_death: "held at death", note: "harmless" };
  const most = profile.leaks.reduce((largest, leak) => Math.max(largest, leak.bytes), 0);
  /** @type {Column<import("./data.js").Leak>[]} */
  const columns = [
    { heading: "Bytes", value: (row) => row.bytes, format: bytes, whole: () => most },
    { heading: "Objects", value: (row) => row.count, format: count },
    { heading: "Kind", value: (row) => row.kind },
    { heading: "Verdict", value: (row) => verdicts[row.severity] },
    { heading: "Made in", value: (row) => row.site },
    { heading: "Test", value: (row) => row.test },
    { heading: "Process", value: (row) => row.process },
  ];
  const table = new Table("leaks", "Leaks", columns, (leak) =>
    inspect({
      title: `${count(leak.count)} ${leak.kind}, ${bytes(leak.bytes)}`,
      facts: [
        ["Verdict", verdicts[leak.severity]],
        ["Test", leak.test],
        ["In", leak.process],
      ],
      stackTitle: "Made at",
      path: leak.path,
      depth: leak.depth,
    }),
  );
  table.order.sign = 0;
  table.fill(profile.leaks, "what was still held at the end, the gravest first");
}

export function addTables() {
  addLeaks();
  addGpuTable("kernels", "Kernels", profile.activities, "Costliest launch stack");
  addGpuTable("calls", "API calls", profile.calls, "First called from");
  addFunctions();
}
