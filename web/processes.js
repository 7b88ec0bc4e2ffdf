/* What each program and process used, and the filter that shows one alone. */
import { processByImage, profile } from "./data.js";
import { element, find, menu, section } from "./dom.js";
import { amount, count, share } from "./figures.js";
import { PROGRAM_PREFIX, change, state, watch } from "./state.js";
import { Table } from "./table.js";

/** @template Row @typedef {import("./table.js").Column<Row>} Column */

const MOST_IN_MENU = 200;

/** @param {string} process */
const choose = (process) => change({ process, thread: 0 });

/** Each share is of the same total as in the flame graph. @returns {Column<{loads: number[]}>[]} */
const loadColumns = () =>
  profile.weights.flatMap(({ title, loads }, weight) => {
    const total = loads.reduce((sum, value, at) => (at % 2 ? sum + value : sum), 0);
    /** @type {Column<{loads: number[]}>} */
    const column = {
      heading: title,
      value: (row) => row.loads[weight],
      format: (value) => (value ? `${amount(weight, value)} · ${share(value, total)}` : ""),
      whole: () => total,
    };
    return total ? [column] : [];
  });

/**
 * A click on the row that is the filter already takes the filter off.
 * @template {{loads: number[]}} Row @param {string} title @param {Row[]} rows
 * @param {Column<Row>[]} columns @param {(row: Row) => string} filterOf @param {string} caption
 */
function filteringTable(title, rows, columns, filterOf, caption) {
  const table = new Table(
    title,
    [...loadColumns(), ...columns],
    (row) => choose(state.process === filterOf(row) ? "" : filterOf(row)),
    (row) => state.process === filterOf(row),
  );
  table.root.id = `${title.toLowerCase()}-table`;
  table.fill(rows, caption);
  return table.root;
}

function sumPrograms() {
  /** @type {Map<string, {name: string, processes: number, loads: number[]}>} */
  const programs = new Map();
  for (const { program: name, loads } of profile.processes) {
    const sum = programs.get(name);
    programs.set(name, {
      name,
      processes: (sum?.processes ?? 0) + 1,
      loads: loads.map((load, weight) => load + (sum?.loads[weight] ?? 0)),
    });
  }
  return [...programs.values()];
}

/** @param {string[]} programs */
function addMenu(programs) {
  const filter = menu(
    "process",
    "Show only one program or process",
    [
      ["", "All processes"],
      ...programs.slice(0, MOST_IN_MENU).map((name) => [PROGRAM_PREFIX + name, `Every ${name}`]),
      ...profile.processes.slice(0, MOST_IN_MENU).map(({ image, name }) => [String(image), name]),
    ],
    choose,
  );
  find("nav").before(filter);
  watch(["process"], () => {
    const value = state.process;
    if (![...filter.options].some((option) => option.value === value))
      filter.append(element("option", { value }, processByImage.get(Number(value))?.name ?? value));
    filter.value = value;
    filter.classList.toggle("active", Boolean(value));
  });
}

export function addProcesses() {
  const { processes, processCount } = profile;
  if (processCount < 2 || profile.compares) return;
  const programs = sumPrograms();
  const hasGroups = programs.length > 1 && programs.length < processes.length;
  const cut =
    processCount > processes.length
      ? `the busiest ${count(processes.length)} of ${count(processCount)}; `
      : "";
  const caption = `${cut}choose one to see it alone`;
  const byProcess = filteringTable(
    "Processes",
    processes,
    [
      { heading: "Process", value: (row) => row.name },
      { heading: "Ending", value: (row) => row.ending },
      { heading: "Command", value: (row) => row.command },
    ],
    (row) => String(row.image),
    caption,
  );
  const byProgram = filteringTable(
    "Programs",
    programs,
    [
      { heading: "Processes", value: (row) => row.processes, format: count },
      { heading: "Program", value: (row) => row.name },
    ],
    (row) => PROGRAM_PREFIX + row.name,
    cut,
  );
  section(
    "processes",
    "Processes",
    hasGroups ? element("div", { class: "pair" }, byProgram, byProcess) : byProcess,
  );
  addMenu(hasGroups ? programs.map(({ name }) => name) : []);
}
