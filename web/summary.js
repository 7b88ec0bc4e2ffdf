/* How the run ended, the findings, and the text report in full. */
import { profile } from "./data.js";
import { button, element, find, section } from "./dom.js";
import { change } from "./state.js";

/** @typedef {import("./data.js").Block} Block */

const FINDINGS_AT_FIRST = 6;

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
            cells[first + at],
          ),
        ),
      ),
    );
  return element("div", { class: "wide" }, element("table", {}, ...rows));
}

/** @param {Block | undefined} block */
const textOf = (block) => (block && "text" in block ? block.text : "");

/** @param {import("./data.js").Finding} finding @param {number} index */
function renderFinding({ cost, gravity, weight, search, blocks }, index) {
  const [first, ...rest] = blocks;
  /* A title that leads into a stack is finished with that stack's first frame. */
  const frame = rest[0] && "cells" in rest[0] ? rest[0].cells : null;
  const site = frame ? `${frame[1]}${frame[2] && ` (${frame[2]})`}` : "";
  const title =
    textOf(first).replace(/:$/, "") +
    (site && (textOf(first).endsWith(" at") ? " " : ", at ") + site);
  const verdicts = rest
    .filter((block) => "style" in block && block.style === "bad")
    .map((block) => element("div", { class: "bad" }, textOf(block).replace(/, made at$/, ".")));
  const body = rest.length
    ? element("details", {}, element("summary", {}, title, ...verdicts), ...rest.map(render))
    : element("span", {}, title);
  const show = button("Show", () => {
    change({ weight, search: search ?? "", span: null, thread: null });
    find("#flame").scrollIntoView();
    find("#search").focus({ preventScroll: true });
    find("#search").dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  });
  show.hidden = !search || !profile.weights[weight].loads.length;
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
    element("ol", { class: "findings", "aria-label": "Findings, by cost" }, ...findings),
    more,
    notes,
  );
}

export function addReport() {
  const details = element("details", {}, element("summary", { class: "bold" }, "The text report"));
  details.addEventListener("toggle", () => details.append(...profile.report.map(render)), {
    once: true,
  });
  section("report", "Report", details);
}
