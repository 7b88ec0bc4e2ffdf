/* How the run ended, the findings, and the text report in full. */
import { framesOf, profile } from "./data.js";
import { button, element, section } from "./dom.js";
import { canShow, showFinding, showTrouble, troubleSpan } from "./show.js";
import { change } from "./state.js";

/** @typedef {import("./data.js").Block} Block */

const FINDINGS_AT_FIRST = 6;

/** The name in a row of a stack opens that frame's source.
 * @param {import("./data.js").TextTable} table @param {number} first @param {number} at */
function cellOf({ cells, path }, first, at) {
  const number = /^#(\d+)$/.exec(cells[first])?.[1];
  if (!path || !number || at !== 1) return cells[first + at];
  const frame = framesOf(path).length - Number(number);
  return button(
    cells[first + at],
    () => change({ selection: `stack:${path}`, frame: Math.max(frame, 0) }),
    { class: "link" },
  );
}

/** @param {Block} block */
function render(block) {
  if ("text" in block) return element("p", { class: block.style }, block.text);
  const { columns, cells } = block;
  const used = columns
    .map((column, at) => ({ ...column, at }))
    .filter(({ at }) => cells.some((cell, i) => cell && i % columns.length === at));
  const rows = [];
  if (columns[0].heading)
    rows.push(
      element(
        "tr",
        {},
        ...used.map(({ heading, isText }) =>
          element("th", { class: isText ? "text" : "" }, heading ?? ""),
        ),
      ),
    );
  for (let first = 0; first < cells.length; first += columns.length)
    rows.push(
      element(
        "tr",
        {},
        ...used.map(({ at, isText, isDim }) =>
          element(
            "td",
            { class: `${isText ? "text" : ""} ${isDim ? "dim" : ""}` },
            cellOf(block, first, at),
          ),
        ),
      ),
    );
  return element("div", { class: "wide" }, element("table", {}, ...rows));
}

/** @param {Block | undefined} block */
const textOf = (block) => (block && "text" in block ? block.text : "");

/** @param {import("./data.js").Finding} finding @param {number} index */
function renderFinding(finding, index) {
  const { cost, gravity, title, blocks } = finding;
  const body = blocks.length
    ? element("details", {}, element("summary", {}, title), ...blocks.slice(1).map(render))
    : element("span", {}, title);
  const show = button("Show", () => showFinding(index));
  show.hidden = !canShow(finding);
  const item = element("li", {}, element("span", { class: `cost ${gravity}` }, cost), body, show);
  item.hidden = index >= FINDINGS_AT_FIRST;
  return item;
}

export function addSummary() {
  const [headline, ...rest] = profile.ending;
  const findings = profile.findings.map(renderFinding);
  const more = button(`All ${findings.length} findings`, () => {
    for (const item of findings) item.hidden = false;
    more.hidden = true;
  });
  more.hidden = findings.length <= FINDINGS_AT_FIRST;
  const notes = element(
    "div",
    { class: "notes" },
    ...profile.notes.map(({ text }) => element("p", { class: "warning" }, `Note: ${text}`)),
    ...profile.merges.map(({ text }) => element("p", { class: "dim merge" }, text)),
  );
  notes.hidden = !notes.children.length;
  section(
    "summary",
    "Summary",
    element("h1", { class: "style" in headline ? headline.style : "" }, textOf(headline)),
    ...rest.map(render),
    ...(troubleSpan() ? [button("Show in the timeline", showTrouble)] : []),
    element("ol", { class: "findings", "aria-label": "Findings, by cost" }, ...findings),
    more,
    notes,
  );
}

export function addReport() {
  if (!profile.report.length) return;
  const details = element("details", {}, element("summary", { class: "bold" }, "The text report"));
  details.addEventListener("toggle", () => details.append(...profile.report.map(render)), {
    once: true,
  });
  section("report", "Report", details);
}
