// Timers, which are objects as in Node.

import { Task } from "../event-loop.js";

/** @typedef {(...args: any[]) => void} Callback */

const LONGEST_DELAY = 2 ** 31 - 1;

/** @type {Map<number, Timeout>} Those that a script has turned into numbers. */
const numbered = new Map();
let lastNumber = 0;

class Scheduled {
  #task;

  /** @param {Task} task */
  constructor(task) {
    this.#task = task;
  }

  ref() {
    this.#task.isAwaited = true;
    return this;
  }

  unref() {
    this.#task.isAwaited = false;
    return this;
  }

  hasRef() {
    return this.#task.isAwaited;
  }

  [Symbol.dispose]() {
    this.#task.cancel();
  }
}

class Immediate extends Scheduled {}

class Timeout extends Scheduled {
  /** @type {Task | undefined} Until it is cleared. */
  #task;
  #ms;
  #number = 0;

  /**
   * @param {Callback} callback
   * @param {unknown} delay
   * @param {unknown[]} args
   * @param {boolean} repeats
   */
  constructor(callback, delay, args, repeats) {
    const task = new Task(() => {
      if (repeats) this.refresh();
      else numbered.delete(this.#number);
      callback.apply(this, args);
    });
    super(task);
    const ms = Number(delay);
    this.#ms = ms >= 1 && ms <= LONGEST_DELAY ? Math.trunc(ms) : 1;
    this.#task = task.schedule(this.#ms);
  }

  refresh() {
    this.#task?.schedule(this.#ms);
    return this;
  }

  close() {
    this.#task?.cancel();
    this.#task = undefined;
    numbered.delete(this.#number);
    return this;
  }

  [Symbol.dispose]() {
    this.close();
  }

  [Symbol.toPrimitive]() {
    this.#number ||= ++lastNumber;
    if (this.#task?.isScheduled) numbered.set(this.#number, this);
    return this.#number;
  }
}

/** @param {Callback} callback */
export function checkCallback(callback) {
  if (typeof callback === "function") return callback;
  throw Object.assign(new TypeError("the callback must be a function"), { code: "ERR_INVALID_ARG_TYPE" });
}

/**
 * @param {Callback} callback
 * @param {number} [delay]
 * @param {unknown[]} args
 */
export function setTimeout(callback, delay, ...args) {
  return new Timeout(checkCallback(callback), delay, args, false);
}

/**
 * @param {Callback} callback
 * @param {number} [delay]
 * @param {unknown[]} args
 */
export function setInterval(callback, delay, ...args) {
  return new Timeout(checkCallback(callback), delay, args, true);
}

/**
 * @param {Callback} callback
 * @param {unknown[]} args
 */
export function setImmediate(callback, ...args) {
  checkCallback(callback);
  return new Immediate(new Task(() => callback(...args)).schedule(0));
}

/** @param {unknown} timer */
export function clearTimeout(timer) {
  if (timer instanceof Timeout) timer.close();
  else if (typeof timer === "number" || typeof timer === "string") numbered.get(Number(timer))?.close();
}

export { clearTimeout as clearInterval };

/** @param {unknown} immediate */
export function clearImmediate(immediate) {
  if (immediate instanceof Immediate) immediate[Symbol.dispose]();
}
