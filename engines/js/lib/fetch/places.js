// The worker lets a job have only so many requests open, each until its response has been read or dropped. The rest
// wait here, where they hold none of the worker's resources.

import { Task } from "../event-loop.js";
import { native } from "../native.js";

/**
 * @typedef {object} Occupant
 * @property {() => void} start
 * @property {() => void} evict
 * @property {() => boolean} readAheadIfNeglected Says whether it is neglected.
 */

const PLACES = 16;
const CHECK_EVERY_MS = 10;
const COLLECT_AFTER_CHECKS = 100;

/** @type {Set<Occupant>} */
const open = new Set();
/** @type {Set<Occupant>} */
const waiting = new Set();
/** @type {Set<Occupant>} From the earlier jobs of an instance that is reused. Those that wait come first. */
let leftOver = new Set();
let checksInVain = 0;
/** A variable, since a job can read one without writing to any page of its snapshot. */
export let isAnyOpen = false;

/** A script may be waiting for its next response before it reads those that it has, or may never read them. */
const check = new Task(() => {
  const neglected = [...open].filter((occupant) => occupant.readAheadIfNeglected());
  // A body that has no end frees its place only by being collected.
  if (neglected.length > 0 && ++checksInVain % COLLECT_AFTER_CHECKS === 0) native.collectGarbage();
  if (arePlacesWanted()) check.schedule(CHECK_EVERY_MS);
});

/** The requests that are open as a job begins may go on, but only until it needs their places. */
export function markLeftOver() {
  leftOver = new Set([...waiting, ...open]);
}

export function arePlacesWanted() {
  return waiting.size > 0;
}

/** @param {Occupant} occupant */
export function enter(occupant) {
  if (open.size === PLACES) for (const other of leftOver) other.evict();
  isAnyOpen = true;
  if (open.size < PLACES) {
    open.add(occupant);
    occupant.start();
  } else {
    waiting.add(occupant);
    if (!check.isScheduled) check.schedule(0);
  }
}

/** @param {Occupant} occupant */
export function leave(occupant) {
  waiting.delete(occupant);
  leftOver.delete(occupant);
  if (!open.delete(occupant)) return;
  checksInVain = 0;
  const [next] = waiting;
  isAnyOpen = open.size > 0 || next !== undefined;
  if (!next) return;
  waiting.delete(next);
  open.add(next);
  // Not at once: when a signal aborts many requests, each would start the next just before that one's own end.
  native.nextTick(() => open.has(next) && next.start());
}
