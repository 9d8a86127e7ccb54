// Joins a project's handlers to the worker. It runs only in the sandbox, and is loaded before the project's code.

/** @import { Failure, JobRecord } from "./host.js" */
import { Discard, Retry, Snooze } from "./failure.js";
import { host } from "./imports.js";
import { router } from "./router.js";
import { causes, describe } from "./trace.js";

/** Top-level code runs once, in the build, and every instance starts from a snapshot of what it left. */
let building = true;

// The build has no source of randomness, yet many packages draw a number as they load, or keep `Math.random` itself.
const { random } = Math;
let draws = 0;
Math.random = () => (building ? (++draws * Math.SQRT2) % 1 : random());

// The engine prints an error with no stack, and with its place in the bundle.
for (const level of /** @type {const} */ (["debug", "log", "info", "warn", "error"])) {
  const print = console[level];
  console[level] = (...values) => print(...values.map((value) => (value instanceof Error ? describe(value) : value)));
}

/**
 * The component's `run` export.
 * @param {import("./index.js").Handlers} handlers
 */
export function serve(handlers) {
  const run = router(handlers);
  building = false;
  return {
    /** @param {JobRecord} record */
    handle(record) {
      try {
        const result = run(record, host);
        return typeof result === "object" ? result.catch(fail) : result;
      } catch (thrown) {
        return fail(thrown);
      }
    },
  };
}

/** @param {unknown} thrown */
function fail(thrown) {
  return { tag: "err", val: failure(thrown) };
}

/**
 * @param {unknown} thrown
 * @returns {Failure}
 */
function failure(thrown) {
  if (thrown instanceof Snooze) return { tag: "snooze", val: thrown.ms };
  if (thrown instanceof Discard) return { tag: "discard", val: thrown.message + causes(thrown) };
  if (thrown instanceof Retry) {
    return { tag: "retry", val: { message: thrown.message + causes(thrown), afterMs: thrown.afterMs } };
  }
  return { tag: "retry", val: { message: describe(thrown) } };
}
