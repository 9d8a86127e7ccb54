// Describes what a script threw, with the places in its own files.

import { APP, PACKAGES, shorten } from "./paths.js";
import { originalLine } from "./sources.js";

/** Causes may form a loop. */
const MAX_CAUSES = 8;
const MAX_FRAMES = 20;
const FRAME = /^ +at (?:(.*) \()?(\/jobcell\/.*):(\d+):(\d+)\)?$/;

// The engine's own frames count towards this, and are left out below.
Error.stackTraceLimit = 2 * MAX_FRAMES;

/**
 * An error with its stack and its causes, laid out as Node does.
 * @param {unknown} thrown
 * @returns {string}
 */
export function describe(thrown, depth = 0) {
  if (!(thrown instanceof Error)) return show(thrown).toWellFormed();
  const frames = String(thrown.stack).split("\n").flatMap(place).slice(0, MAX_FRAMES);
  return shorten([`${thrown.name}: ${thrown.message}`, ...frames].join("\n") + causes(thrown, depth)).toWellFormed();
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
  const [, name, path, line, column] = FRAME.exec(frame) ?? [];
  if (!path?.startsWith(APP) && !path?.startsWith(PACKAGES)) return [];
  const where = `${path}:${originalLine(path, Number(line), Number(column))}`;
  return [name && name !== "<anonymous>" ? `    at ${name} (${where})` : `    at ${where}`];
}
