/* Takes the reader from the summary to the stack and the time that it speaks of. */
import { marksOf, pathsUnder, profile, slicesOf } from "./data.js";
import { find } from "./dom.js";
import { change, defaults, state } from "./state.js";
import { currentTree } from "./tree.js";

/** @typedef {import("./state.js").Span} Span */

const UNFINISHED = 2;
const NEARLY_ALL = 0.9;

/** @param {Span[]} spans @returns {?Span} */
export function spanAround(spans) {
  const start = spans.reduce((least, span) => Math.min(least, span.start), Infinity);
  const end = spans.reduce((most, span) => Math.max(most, span.end), start + 1);
  return spans.length ? { start, end } : null;
}

/** With some room on each side. @param {Span} span */
export function widened({ start, end }) {
  const room = Math.round(Math.max((end - start) / 10, 1000));
  return { start: Math.max(0, start - room), end: end + room };
}

/** The stack's own events; or if it has none of this weight, its calls.
 * @param {import("./data.js").Finding} finding */
function spanOf({ path, weight, start, end }) {
  if (end) return { start, end };
  if (!path) return null;
  const isUnder = pathsUnder(path);
  const length = Number(profile.weights[weight].isTime);
  return (
    spanAround(
      marksOf(weight)
        .filter((mark) => isUnder[mark.path] && mark.start >= start)
        .map((mark) => ({ start: mark.start, end: mark.start + length * mark.weight })),
    ) ?? spanAround(profile.tracks.flatMap(slicesOf).filter((slice) => slice.path === path))
  );
}

/** @param {import("./data.js").Finding} finding */
export const canShow = ({ path, image }) => Boolean(path) || image !== undefined;

/** @param {number} index */
export function showFinding(index) {
  const finding = profile.findings[index];
  const span = spanOf(finding);
  const isPart = span && span.end - span.start < NEARLY_ALL * (profile.end - profile.start);
  const hasWeight = profile.weights[finding.weight].loads.length;
  const gesture = `show ${performance.now()}`;
  change(
    {
      ...defaults,
      roots: "none",
      weight: hasWeight ? finding.weight : state.weight,
      span: isPart ? span : null,
      view: span && widened(span),
      process: String(finding.image ?? ""),
      selection: finding.path ? `finding:${index}` : "",
      tab: "flame",
    },
    gesture,
  );
  /* How far the stack reaches depends on the tree that the first change has chosen. */
  change({ zoom: currentTree().trailTo(finding.path) }, gesture);
  find("#flame").scrollIntoView(false);
  find("#flame canvas").focus({ preventScroll: true });
}

/** Each piece of GPU work that never finished, with its selection. */
export const unfinishedWork = () =>
  profile.tracks.flatMap((track, number) =>
    track.kind === "GPU"
      ? slicesOf(track).flatMap((slice, index) =>
          slice.flaw === UNFINISHED ? [{ ...slice, selection: `slice:${number}:${index}` }] : [],
        )
      : [],
  );

/** The time of all crashes, faults, failed allocations and unfinished GPU work. */
export const troubleSpan = () =>
  profile.tracks.length
    ? spanAround([
        ...unfinishedWork(),
        ...profile.failures.map(({ time }) => ({ start: time, end: time })),
      ])
    : null;

export function showTrouble() {
  const span = troubleSpan();
  const before = (profile.end - profile.start) / 50;
  if (!span) return;
  change({
    process: "",
    view: widened({ start: Math.min(span.start, Math.round(span.end - before)), end: span.end }),
    selection: unfinishedWork()[0]?.selection ?? "",
    tab: "timeline",
  });
  find("#timeline").scrollIntoView();
  find("#timeline canvas").focus({ preventScroll: true });
}
