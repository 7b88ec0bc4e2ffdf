/* The tables of functions, kernels, API calls and leaks. */
import { profile } from "./data.js";
import { section } from "./dom.js";
import { amount, bytes, count, share, time } from "./figures.js";
import { FILTERS, change, isChosen, state, watch } from "./state.js";
import { VERDICTS } from "./subjects.js";
import { Table } from "./table.js";
import { currentTree } from "./tree.js";

/** @template Row @typedef {import("./table.js").Column<Row>} Column */
/** @typedef {{func: number, self: number, total: number}} Cost */

/**
 * @template Row @param {string} title @param {Column<Row>[]} columns
 * @param {(row: Row) => string} selectionOf
 */
export const selectingTable = (title, columns, selectionOf) =>
  new Table(
    title,
    columns,
    (row) => change({ selection: selectionOf(row) }),
    (row) => state.selection === selectionOf(row),
  );

/** @param {string} heading @param {"self" | "total"} part @returns {Column<Cost>} */
export const weightColumn = (heading, part) => ({
  heading,
  value: (row) => row[part],
  format: (value) => `${amount(state.weight, value)} · ${share(value, currentTree().total)}`,
  whole: () => currentTree().total,
});

/** @type {Column<Cost>[]} */
export const NAME_COLUMNS = [
  { heading: "Function", value: (row) => profile.functions[row.func].name },
  { heading: "In", value: (row) => profile.functions[row.func].module },
];

/** @param {{func: number}} row */
export const selectionOfFunction = ({ func }) => `function:${func}`;

/** Each function of either run. */
function changesOfFunctions() {
  const rows = profile.functions.map((_, func) => ({
    func,
    self: 0,
    total: 0,
    oldSelf: 0,
    oldTotal: 0,
  }));
  for (const cost of currentTree(false).functions()) Object.assign(rows[cost.func], cost);
  for (const { func, self, total } of currentTree(true).functions())
    Object.assign(rows[func], { oldSelf: self, oldTotal: total });
  return rows.filter(({ total, oldTotal }) => total || oldTotal);
}

function addChanges() {
  /** @param {number} value */
  const format = (value) => amount(state.weight, value);
  /** @param {number} value */
  const signed = (value) => (value ? `${value > 0 ? "+" : "−"}${format(Math.abs(value))}` : "");
  /** @param {Cost} row */
  const verdict = ({ func }) =>
    profile.weights[state.weight].isTime
      ? ["faster", "within noise", "slower"][
          1 + (profile.functions[func].changes?.[state.weight] ?? 0)
        ]
      : "";
  /** @type {Column<Cost & {oldSelf: number, oldTotal: number}>[]} */
  const columns = [
    { heading: "Self change", value: (row) => row.self - row.oldSelf, format: signed },
    { heading: "Old self", value: (row) => row.oldSelf, format },
    { heading: "New self", value: (row) => row.self, format },
    { heading: "Total change", value: (row) => row.total - row.oldTotal, format: signed },
    { heading: "Verdict on self", value: verdict },
    ...NAME_COLUMNS,
  ];
  const table = selectingTable("Functions", columns, selectionOfFunction);
  section("functions", "Functions", table.root);
  watch(["weight"], () => table.fill(changesOfFunctions(), profile.weights[state.weight].title));
}

export function addFunctions() {
  if (profile.compares) return addChanges();
  const columns = [weightColumn("Self", "self"), weightColumn("Total", "total"), ...NAME_COLUMNS];
  const table = selectingTable("Functions", columns, selectionOfFunction);
  section("functions", "Functions", table.root);
  watch(FILTERS, () =>
    table.fill(
      currentTree().functions(),
      `${profile.weights[state.weight].title}, as in the flame graph`,
    ),
  );
}

/** @param {(value: number) => string} format @returns {(value: number) => string} */
const unlessZero = (format) => (value) => (value ? format(value) : "");

/** @param {string} id @param {string} title @param {import("./data.js").GpuRow[]} rows @param {string} kind of selection */
function addGpuTable(id, title, rows, kind) {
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
    { heading: rows === profile.calls ? "First from" : "Most from", value: (row) => row.site },
  ];
  const table = selectingTable(title, columns, (row) => `${kind}:${rows.indexOf(row)}`);
  section(id, title, table.root);
  table.fill(rows, `${time(sum)} in ${profile.scope}, whatever is selected`);
}

function addLeaks() {
  if (!profile.leaks.length) return;
  const most = profile.leaks.reduce((largest, leak) => Math.max(largest, leak.bytes), 0);
  /** @type {Column<import("./data.js").Leak>[]} */
  const columns = [
    { heading: "Bytes", value: (row) => row.bytes, format: bytes, whole: () => most },
    { heading: "Objects", value: (row) => row.count, format: count },
    { heading: "Kind", value: (row) => row.kind },
    { heading: "Verdict", value: (row) => VERDICTS[row.severity] },
    { heading: "Made in", value: (row) => row.site },
    { heading: "Test", value: (row) => row.test },
    { heading: "Process", value: (row) => row.process },
  ];
  const table = selectingTable("Leaks", columns, (leak) => `leak:${profile.leaks.indexOf(leak)}`);
  section("leaks", "Leaks", table.root);
  table.order.sign = 0;
  watch(["process"], () =>
    table.fill(
      profile.leaks.filter(({ image }) => isChosen(image)),
      "what was still held at the end, the gravest first",
    ),
  );
}

export function addTables() {
  if (profile.compares) return;
  addLeaks();
  addGpuTable("kernels", "Kernels", profile.activities, "kernel");
  addGpuTable("calls", "API calls", profile.calls, "call");
}
