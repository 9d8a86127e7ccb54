// Joins a script's handlers to the worker.

import { Discard, Retry, Snooze } from "../sdk/failure.js";
import "../sdk/index.js";
import { router } from "../sdk/router.js";
import { isAnyOpen, markLeftOver } from "./fetch/places.js";
import { native } from "./native.js";
import { causes, describe } from "./trace.js";

/** @typedef {{ action: "retry" | "discard" | "snooze", message: string, afterMs?: number }} Failure */

/** @type {import("../sdk/host.js").Host} */
const host = {
  log: (level, message) => native.log(level, String(message).toWellFormed()),
  progress: native.progress,
  checkpoint: native.checkpoint,
  saveCheckpoint: native.saveCheckpoint,
  push: native.push,
  pushBatch: native.pushBatch,
  setting: native.setting,
  bucket: {
    get: native.storeGet,
    set: native.storeSet,
    delete: native.storeDelete,
    exists: native.storeExists,
    keys: native.storeKeys,
  },
  increment: native.storeIncrement,
};

/** @type {ReturnType<typeof router>} */
let run;

/** @param {import("../sdk/index.js").Handlers} handlers */
export function serve(handlers) {
  run = router(handlers);
}

/**
 * Gives the result as JSON text, or a failure, or a promise of either.
 * @param {string} uid
 * @param {string} jobClass
 * @param {string} params
 * @param {number} attempt
 * @param {number} maxAttempts
 */
export function handle(uid, jobClass, params, attempt, maxAttempts) {
  if (isAnyOpen) markLeftOver();
  try {
    const result = run({ uid, jobClass, params, attempt, maxAttempts }, host);
    return typeof result === "object" ? result.catch(failure) : result;
  } catch (thrown) {
    return failure(thrown);
  }
}

/**
 * @param {unknown} thrown
 * @returns {Failure}
 */
function failure(thrown) {
  if (thrown instanceof Snooze) return { action: "snooze", message: "", afterMs: thrown.ms };
  if (!(thrown instanceof Discard || thrown instanceof Retry)) return { action: "retry", message: describe(thrown) };
  const message = `${thrown.message}${causes(thrown)}`.toWellFormed();
  return thrown instanceof Retry
    ? { action: "retry", message, afterMs: thrown.afterMs }
    : { action: "discard", message };
}
