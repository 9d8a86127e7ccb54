// Node's way of showing a value, taught what it cannot find out for itself in QuickJS.

import { createRequire } from "./modules.js";
import { native } from "./native.js";
import { describe } from "./trace.js";

/** @typedef {import("node:util").InspectOptions} Options */

// The package lists the members of `Atomics` as it loads, and QuickJS has that only where there are threads.
Reflect.set(globalThis, "Atomics", {});
const nodes = createRequire(import.meta.filename)("node-inspect-extracted");
Reflect.deleteProperty(globalThis, "Atomics");

/** @type {Pick<typeof import("node:util"), "format" | "formatWithOptions" | "inspect" | "stripVTControlCharacters">} */
export const { format, formatWithOptions, inspect, stripVTControlCharacters } = nodes;

/** The library sees a cycle only within one call. */
const beingShown = new Set();

/**
 * @template {object} T
 * @param {{ prototype: T }} type
 * @param {(value: T, show: (part: unknown) => string) => string} layOut
 */
export function showAs(type, layOut) {
  /**
   * @this {T}
   * @param {number | null} depth
   * @param {Options} options
   */
  function custom(depth, options) {
    if (beingShown.has(this)) return "[Circular]";
    beingShown.add(this);
    try {
      return layOut(this, (part) => inspect(part, { ...options, depth }));
    } finally {
      beingShown.delete(this);
    }
  }
  Object.defineProperty(type.prototype, inspect.custom, { value: custom, writable: true, configurable: true });
}

showAs(Error, (error, show) => {
  const fields = Object.entries(error).filter(([key]) => !["name", "message", "stack", "cause"].includes(key));
  return fields.length > 0 ? `${describe(error)} ${show(Object.fromEntries(fields))}` : describe(error);
});

showAs(Promise, (promise, show) => {
  if (native.classOf(promise) !== "Promise") return "Promise {}";
  const [state, value] = native.promiseState(promise);
  return `Promise { ${state === "pending" ? "<pending>" : `${state === "rejected" ? "<rejected> " : ""}${show(value)}`} }`;
});
