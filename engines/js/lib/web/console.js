// Every level goes to the job's output.

import { format, inspect } from "../inspect.js";
import { native } from "../native.js";
import { describe } from "../trace.js";

/** @type {Map<string, number>} */
const counts = new Map();
/** @type {Map<string, number>} */
const startTimes = new Map();
let indent = "";

/** @param {unknown[]} values */
function log(...values) {
  const text = values.length === 1 && typeof values[0] === "string" ? values[0] : format(...values);
  native.print(`${indent}${indent ? text.replaceAll("\n", `\n${indent}`) : text}\n`.toWellFormed());
}

/** @param {unknown[]} label */
function group(...label) {
  if (label.length > 0) log(...label);
  indent += "  ";
}

/** @param {unknown[]} values */
function timeLog(label = "default", ...values) {
  const start = startTimes.get(label);
  if (start === undefined) log(`Warning: no timer is labelled ${label}`);
  else log("%s: %sms", label, (native.now() - start).toFixed(3), ...values);
}

/**
 * @param {unknown} data
 * @param {string[]} [columns]
 */
function table(data, columns) {
  if (typeof data !== "object" || data === null) return log(data);
  const records = Object.entries(data instanceof Map || data instanceof Set ? [...data] : data);
  const rows = records.map(([, row]) => (Object(row) === row ? row : { Values: row }));
  const names = columns ?? [...new Set(rows.flatMap(Object.keys))];
  const cell = (/** @type {unknown} */ value) => inspect(value, { depth: 0, breakLength: Infinity });
  const lines = [
    ["(index)", ...names],
    ...rows.map((row, n) => [records[n][0], ...names.map((name) => (name in row ? cell(row[name]) : ""))]),
  ];
  const widths = lines[0].map((_, n) => lines.reduce((widest, line) => Math.max(widest, line[n].length), 0));
  const [head, ...body] = lines.map((line) => `│ ${line.map((text, n) => text.padEnd(widths[n])).join(" │ ")} │`);
  const rule = (/** @type {string} */ [left, middle, right]) =>
    left + widths.map((width) => "─".repeat(width + 2)).join(middle) + right;
  log([rule("┌┬┐"), head, rule("├┼┤"), ...body, rule("└┴┘")].join("\n"));
}

export const console = {
  log,
  debug: log,
  info: log,
  warn: log,
  error: log,
  dirxml: log,
  table,
  group,
  groupCollapsed: group,
  groupEnd() {
    indent = indent.slice(2);
  },
  /**
   * @param {unknown} value
   * @param {import("../inspect.js").Options} [options]
   */
  dir: (value, options) => log(inspect(value, options)),
  /** @param {unknown[]} values */
  trace: (...values) => log(describe(Object.assign(new Error(format(...values)), { name: "Trace" }))),
  /**
   * @param {unknown} holds
   * @param {unknown[]} values
   */
  assert(holds, ...values) {
    if (!holds) log(values.length > 0 ? `Assertion failed: ${format(...values)}` : "Assertion failed");
  },
  count(label = "default") {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    log(`${label}: ${counts.get(label)}`);
  },
  countReset: (label = "default") => void counts.delete(label),
  time: (label = "default") => void startTimes.set(label, native.now()),
  timeLog,
  timeEnd(label = "default") {
    timeLog(label);
    startTimes.delete(label);
  },
  /** As in Node, it does nothing where there is no terminal. */
  clear() {},
};
