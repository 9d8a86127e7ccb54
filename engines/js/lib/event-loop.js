// Timers, and the wait for whichever comes first.

import { native } from "./native.js";

/** @type {Map<number, { due: number, run: () => void }>} */
const timers = new Map();
let lastId = 0;

/**
 * @param {() => void} run
 * @param {number} ms
 */
export function setTimeout(run, ms = 0) {
  timers.set(++lastId, { due: native.now() + ms, run });
  return lastId;
}

/** Waits for one event, and runs what was waiting for it. Returns false if nothing is waiting. */
export function turn() {
  const [id, timer] = [...timers].sort(([, a], [, b]) => a.due - b.due)[0] ?? [];
  if (!timer) return false;
  native.sleep(Math.max(timer.due - native.now(), 0));
  timers.delete(id);
  timer.run();
  return true;
}
