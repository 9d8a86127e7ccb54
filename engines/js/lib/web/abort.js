import { Task } from "../event-loop.js";
import { Event, EventTarget } from "./events.js";
import { defineInterface, ENGINES_OWN, refuseScripts } from "./interfaces.js";

const ABORT = Symbol("abort");

export class AbortSignal extends EventTarget {
  /** @type {unknown} */
  #reason;
  /** @type {((event: Event) => void) | null} */
  #onabort = null;
  /** @type {Set<AbortSignal> | undefined} Those that `any` has made of this one. */
  #followers;
  /** @type {AbortSignal[] | undefined} */
  #leaders;

  /** @param {unknown} token */
  constructor(token) {
    refuseScripts(token);
    super();
  }

  /** @param {unknown} [reason] */
  static abort(reason) {
    const signal = new AbortSignal(ENGINES_OWN);
    signal[ABORT](reason);
    return signal;
  }

  /** @param {number} ms */
  static timeout(ms) {
    if (typeof ms !== "number" || !(ms >= 0 && ms < 2 ** 53))
      throw new TypeError(`${ms} is not a number of milliseconds`);
    const signal = new AbortSignal(ENGINES_OWN);
    const expire = () => signal[ABORT](new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    new Task(expire).schedule(Math.max(ms, 1));
    return signal;
  }

  /** @param {Iterable<AbortSignal>} signals */
  static any(signals) {
    const [leaders, signal] = [[...signals], new AbortSignal(ENGINES_OWN)];
    signal.#reason = leaders.find((leader) => leader.#reason !== undefined)?.reason;
    if (signal.aborted) return signal;
    signal.#leaders = leaders;
    for (const leader of leaders) {
      leader.#followers ??= new Set();
      leader.#followers.add(signal);
    }
    return signal;
  }

  get aborted() {
    return this.#reason !== undefined;
  }

  get reason() {
    return this.#reason;
  }

  get onabort() {
    return this.#onabort;
  }

  set onabort(handler) {
    this.#onabort = typeof handler === "function" ? handler : null;
    this.addEventListener("abort", callOnabort);
  }

  throwIfAborted() {
    if (this.aborted) throw this.#reason;
  }

  /** @param {unknown} reason */
  [ABORT](reason = new DOMException("This operation was aborted", "AbortError")) {
    if (this.aborted) return;
    // All are marked before any listener runs.
    const all = new Set([/** @type {AbortSignal} */ (this)]);
    for (const signal of all) {
      signal.#reason = reason;
      for (const leader of signal.#leaders ?? []) leader.#followers?.delete(signal);
      for (const follower of signal.#followers ?? []) all.add(follower);
      signal.#leaders = signal.#followers = undefined;
    }
    for (const signal of all) signal.dispatchEvent(new Event("abort"));
  }
}
defineInterface(AbortSignal, ["aborted"]);

/**
 * @this {AbortSignal}
 * @param {Event} event
 */
function callOnabort(event) {
  this.onabort?.(event);
}

export class AbortController {
  #signal = new AbortSignal(ENGINES_OWN);

  get signal() {
    return this.#signal;
  }

  /** @param {unknown} [reason] */
  abort(reason) {
    this.#signal[ABORT](reason);
  }
}
defineInterface(AbortController, ["signal"]);
