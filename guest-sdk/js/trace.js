// Describes what a handler threw, with the places in its source rather than in the bundle.

/** Causes may form a loop. */
const MAX_CAUSES = 8;
const MAX_FRAMES = 20;
const FRAME = /^(?:async\*)?(.*?)[/<]*@.*bundle\.js:(\d+):(\d+)$/;

/**
 * Where the bundle's code came from. Each line has `COLUMN,FILE,LINE` for each stretch, with no file for the SDK's.
 * The build writes it over this text, which is read only when a job fails.
 */
const ORIGINS = "jobcell:origins";

/** @typedef {{ files: string[], lines: string[] }} Origins */
/** @type {Origins | undefined} */
let origins;

/**
 * An error with its stack and its causes, laid out as Node does.
 * @param {unknown} thrown
 * @returns {string}
 */
export function describe(thrown, depth = 0) {
  if (!(thrown instanceof Error)) return show(thrown);
  const frames = String(thrown.stack).split("\n").flatMap(place).slice(0, MAX_FRAMES);
  return [`${thrown.name}: ${thrown.message}`, ...frames].join("\n") + causes(thrown, depth);
}

/** @param {Error} error */
export function causes(error, depth = 0) {
  const all = error instanceof AggregateError ? error.errors : error.cause === undefined ? [] : [error.cause];
  const shown = depth < MAX_CAUSES ? all.slice(0, MAX_CAUSES) : [];
  return shown.map((cause) => `\nCaused by: ${describe(cause, depth + shown.length)}`).join("");
}

/** @param {unknown} value */
function show(value) {
  try {
    return typeof value === "string" ? value : (JSON.stringify(value) ?? String(value));
  } catch {
    return Object.prototype.toString.call(value);
  }
}

/** @param {string} frame */
function place(frame) {
  const [, name, line, column] = FRAME.exec(frame) ?? [];
  if (!line) return [];
  origins ??= /** @type {Origins} */ (JSON.parse(ORIGINS));
  const stretches = (origins.lines[Number(line) - 1] ?? "").split(";").map((stretch) => stretch.split(","));
  const [, file, sourceLine] = stretches.findLast(([start]) => Number(start) < Number(column)) ?? stretches[0];
  if (!file) return [];
  const where = `${origins.files[Number(file)]}:${sourceLine}`;
  return [name ? `    at ${name} (${where})` : `    at ${where}`];
}
