/* The profile, as src/views/html/ writes it. Times are nanoseconds since the recording's start.
 * Long lists are flat arrays of numbers, with several for each entry. */

/**
 * @typedef {{style: string, text: string}} Paragraph
 * @typedef {{heading: ?string, isText: boolean, isDim: boolean}} TextColumn
 * @typedef {Paragraph | {columns: TextColumn[], cells: string[]}} Block
 * @typedef {{cost: string, gravity: string, weight: number, search: ?string, blocks: Block[]}} Finding
 * @typedef {{name: string, module: string, language: string}} Func
 * @typedef {{path: string, newer?: boolean, lines?: Record<number, string>}} SourceFile
 * @typedef {{name: string, calls: number, timed: number, failed: number, total: number,
 *   least: number, most: number, bytes: number, shape: string, site: string, path: number}} GpuRow
 * @typedef {{severity: string, kind: string, count: number, bytes: number, test: string,
 *   site: string, process: string, path: number, depth: number}} Leak
 * @typedef {{image: number, time: number, text: string}} Failure
 */

/**
 * @typedef {object} Weight
 * @property {string} title
 * @property {boolean} isTime  in nanoseconds, and not in bytes
 * @property {boolean} hasThreads  whether its marks say which thread they are from
 * @property {number[]} loads  path less the one before, weight
 * @property {number[]} marks  time less the one before, weight, path, thread
 * @property {boolean} thinned  marks stand for several events
 */

/**
 * @typedef {object} Track
 * @property {string} title
 * @property {string} kind
 * @property {string} process
 * @property {number} image
 * @property {number} thread
 * @property {number[]} slices  start less the one before, length, name, path, count, busy time if
 *   it is merged, launching thread, time since its launch, and 1 if failed or 2 if unfinished
 */

/**
 * @typedef {object} Profile
 * @property {string} title
 * @property {string} host
 * @property {number} date
 * @property {number} end
 * @property {Block[]} ending
 * @property {Finding[]} findings
 * @property {Paragraph[]} notes
 * @property {Paragraph[]} merges
 * @property {Block[]} report
 * @property {number[]} frames  function, file or -1, line
 * @property {Func[]} functions
 * @property {SourceFile[]} files
 * @property {number[]} paths  from path 1: its number less its caller's, frame
 * @property {Weight[]} weights  one for each metric
 * @property {Track[]} tracks
 * @property {string[]} names  of slices
 * @property {{title: string, process: string, image: number, end: number, points: number[]}[]}
 *   levels  points are time, bytes
 * @property {Failure[]} failures
 * @property {GpuRow[]} activities
 * @property {GpuRow[]} calls
 * @property {Leak[]} leaks
 */

/**
 * @typedef {{start: number, weight: number, path: number, thread: number}} Mark
 * @typedef {{start: number, end: number, name: string, path: number, count: number, busy: number,
 *   launcher: number, launch: number, flaw: number, lane: number}} Slice
 * @typedef {{func: number, file: ?SourceFile, line: number}} Frame
 */

/** @type {Profile} */
export const profile = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** The index of CPU time among the weights. */
export const CPU = 0;

/** Path 0 is the root, above all stacks. */
export const pathCount = profile.paths.length / 2 + 1;

/** @param {number} path */
export const callerOf = (path) => path - profile.paths[2 * path - 2];

/** @param {number} path */
export const frameNumberOf = (path) => profile.paths[2 * path - 1];

/** @param {number} path */
export const functionOf = (path) => profile.frames[3 * frameNumberOf(path)];

/** @param {number} number @returns {Frame} */
export function frameAt(number) {
  const [func, file, line] = profile.frames.slice(3 * number, 3 * number + 3);
  return { func, file: profile.files[file] ?? null, line };
}

/** The frames of a path, leaf first. @param {number} path */
export function framesOf(path) {
  const frames = [];
  for (; path; path = callerOf(path)) frames.push(frameAt(frameNumberOf(path)));
  return frames;
}

/** @type {Mark[][]} */
const decodedMarks = [];

/** @param {number} weight */
export function marksOf(weight) {
  if (!decodedMarks[weight]) {
    const flat = profile.weights[weight].marks;
    decodedMarks[weight] = [];
    for (let at = 0, start = 0; at < flat.length; at += 4) {
      start += flat[at];
      decodedMarks[weight].push({
        start,
        weight: flat[at + 1],
        path: flat[at + 2],
        thread: flat[at + 3],
      });
    }
  }
  return decodedMarks[weight];
}

/** In order of their starts. @param {Track} track */
export function slicesOf(track) {
  const flat = track.slices;
  /** @type {Slice[]} */
  const slices = [];
  for (let at = 0, start = 0; at < flat.length; at += 9) {
    start += flat[at];
    slices.push({
      start,
      end: start + flat[at + 1],
      name: profile.names[flat[at + 2]],
      path: flat[at + 3],
      count: flat[at + 4],
      busy: flat[at + 5],
      launcher: flat[at + 6],
      launch: start - flat[at + 7],
      flaw: flat[at + 8],
      lane: 0,
    });
  }
  return slices;
}
