// Waits for timers and the network. The Rust crate calls `turn`, and runs promises' reactions between turns.

/** @import { Source } from "./native-types.js" */
import { native } from "./native.js";
import { TaskQueue } from "./task-queue.js";

/** @type {TaskQueue<Task>} */
const tasks = new TaskQueue();
/** @type {Map<Source, () => void>} */
const watchers = new Map();
/** @type {Source[]} Found ready in this round, and not yet served. */
let ready = [];
/** How many of the tasks are worth waiting for when nothing else is. */
let awaitedTasks = 0;
let lastOrder = 0;
/** A round runs only the tasks that were due when it began, so that they cannot keep the network waiting. */
const round = { time: 0, lastOrder: 0 };

/** A function that is to run later. */
export class Task {
  due = 0;
  order = 0;
  place = -1;
  #isAwaited = true;

  /** @param {() => void} run */
  constructor(run) {
    this.run = run;
  }

  /** @param {number} ms */
  schedule(ms) {
    this.cancel();
    this.due = native.now() + ms;
    this.order = ++lastOrder;
    tasks.add(this);
    if (this.#isAwaited) awaitedTasks++;
    return this;
  }

  cancel() {
    if (this.isScheduled && this.#isAwaited) awaitedTasks--;
    tasks.remove(this);
  }

  get isScheduled() {
    return this.place >= 0;
  }

  get isAwaited() {
    return this.#isAwaited;
  }

  set isAwaited(isAwaited) {
    if (this.isScheduled) awaitedTasks += Number(isAwaited) - Number(this.#isAwaited);
    this.#isAwaited = isAwaited;
  }
}

/**
 * Calls a function once, when a source can be read or written. It replaces any that was waiting for that source.
 * @param {Source} source
 * @param {() => void} onReady
 */
export function watch(source, onReady) {
  watchers.set(source, onReady);
}

/** @param {Source} source */
export function unwatch(source) {
  watchers.delete(source);
}

/** Runs one function that was waiting, or waits until there is one. Returns false if nothing is waiting. */
export function turn() {
  if (watchers.size === 0 && awaitedTasks === 0) return false;
  const [source, task] = [ready.shift(), tasks.first];
  if (source) {
    const onReady = watchers.get(source);
    watchers.delete(source);
    onReady?.();
  } else if (task && task.due <= round.time && task.order <= round.lastOrder) {
    task.cancel();
    task.run();
  } else {
    beginRound(task && Math.max(task.due - native.now(), 0));
  }
  return true;
}

/** @param {number | undefined} mostMs */
function beginRound(mostMs) {
  if (watchers.size > 0 || mostMs !== 0) {
    const sources = [...watchers.keys()];
    ready = native.wait(sources, mostMs).map((index) => sources[index]);
  }
  round.time = native.now();
  round.lastOrder = lastOrder;
}
