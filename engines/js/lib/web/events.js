// Events, on targets that form no tree.

import { native } from "../native.js";
import { defineInterface } from "./interfaces.js";

/**
 * @typedef {((event: Event) => void) | { handleEvent(event: Event): void }} Callback
 * @typedef {{ callback: Callback, capture: boolean, once: boolean, isRemoved: boolean }} Listener
 * @typedef {{ capture?: boolean, once?: boolean, signal?: import("./abort.js").AbortSignal }} ListenerOptions
 * @typedef {{ bubbles?: boolean, cancelable?: boolean, composed?: boolean }} EventInit
 */

const STATE = Symbol("state");
export const LISTENERS = Symbol("listeners");
const PHASES = { NONE: 0, CAPTURING_PHASE: 1, AT_TARGET: 2, BUBBLING_PHASE: 3 };

export class Event {
  #type;
  #init;
  #timeStamp = native.now();
  #isCancelled = false;
  [STATE] = { target: /** @type {EventTarget | null} */ (null), isUnderWay: false, isStopped: false, isCut: false };

  /**
   * @param {string} type
   * @param {EventInit} [init]
   */
  constructor(type, init) {
    if (type === undefined) throw new TypeError("an event needs a type");
    this.#type = `${type}`;
    this.#init = { bubbles: !!init?.bubbles, cancelable: !!init?.cancelable, composed: !!init?.composed };
  }

  get type() {
    return this.#type;
  }

  get bubbles() {
    return this.#init.bubbles;
  }

  get cancelable() {
    return this.#init.cancelable;
  }

  get composed() {
    return this.#init.composed;
  }

  get timeStamp() {
    return this.#timeStamp;
  }

  get isTrusted() {
    return false;
  }

  get target() {
    return this[STATE].target;
  }

  get currentTarget() {
    return this[STATE].isUnderWay ? this.target : null;
  }

  get eventPhase() {
    return this[STATE].isUnderWay ? PHASES.AT_TARGET : PHASES.NONE;
  }

  get defaultPrevented() {
    return this.#isCancelled;
  }

  get cancelBubble() {
    return this[STATE].isStopped;
  }

  composedPath() {
    return this[STATE].isUnderWay ? [this.target] : [];
  }

  preventDefault() {
    this.#isCancelled = this.cancelable;
  }

  stopPropagation() {
    this[STATE].isStopped = true;
  }

  stopImmediatePropagation() {
    this[STATE].isStopped = this[STATE].isCut = true;
  }
}
defineInterface(Event, ["type", "defaultPrevented", "cancelable", "timeStamp"]);
Object.assign(Event, PHASES);

export class CustomEvent extends Event {
  #detail;

  /**
   * @param {string} type
   * @param {EventInit & { detail?: unknown }} [init]
   */
  constructor(type, init) {
    super(type, init);
    this.#detail = init?.detail ?? null;
  }

  get detail() {
    return this.#detail;
  }
}
defineInterface(CustomEvent, ["type", "detail"]);

export class EventTarget {
  /** @type {Map<string, Listener[]>} */
  #listeners = new Map();

  get [LISTENERS]() {
    return this.#listeners;
  }

  /**
   * @param {string} type
   * @param {Callback | null} callback
   * @param {ListenerOptions | boolean} [options]
   */
  addEventListener(type, callback, options) {
    const { capture, once, signal } = flatten(options);
    if (!callback || signal?.aborted || this.#find(type, callback, capture)) return;
    const listener = { callback, capture, once: !!once, isRemoved: false };
    // A list is replaced rather than changed, since an event may be passing through it.
    this.#listeners.set(`${type}`, [...this.#listenersOf(type), listener]);
    signal?.addEventListener("abort", () => this.#remove(type, listener), { once: true });
  }

  /**
   * @param {string} type
   * @param {Callback | null} callback
   * @param {ListenerOptions | boolean} [options]
   */
  removeEventListener(type, callback, options) {
    const listener = this.#find(type, callback, flatten(options).capture);
    if (listener) this.#remove(type, listener);
  }

  /** @param {Event} event */
  dispatchEvent(event) {
    if (!(event instanceof Event)) throw new TypeError("only an Event can be dispatched");
    const state = event[STATE];
    if (state.isUnderWay) throw new DOMException("the event is already being dispatched", "InvalidStateError");
    Object.assign(state, { target: this, isUnderWay: true });
    for (const listener of this.#listenersOf(event.type)) {
      if (state.isCut) break;
      if (listener.isRemoved) continue;
      if (listener.once) this.#remove(event.type, listener);
      notify(this, listener.callback, event);
    }
    state.isUnderWay = state.isStopped = state.isCut = false;
    return !event.defaultPrevented;
  }

  /** @param {string} type */
  #listenersOf(type) {
    return this.#listeners.get(`${type}`) ?? [];
  }

  /**
   * @param {string} type
   * @param {Callback | null} callback
   * @param {boolean} capture
   */
  #find(type, callback, capture) {
    return this.#listenersOf(type).find((listener) => listener.callback === callback && listener.capture === capture);
  }

  /**
   * @param {string} type
   * @param {Listener} listener
   */
  #remove(type, listener) {
    listener.isRemoved = true;
    const others = this.#listenersOf(type).filter((other) => other !== listener);
    this.#listeners.set(`${type}`, others);
  }
}
defineInterface(EventTarget);

/** @param {ListenerOptions | boolean | undefined} options */
function flatten(options) {
  return typeof options === "object" ? { ...options, capture: !!options?.capture } : { capture: !!options };
}

/**
 * What a listener throws is not for the dispatcher to catch.
 * @param {EventTarget} target
 * @param {Callback} callback
 * @param {Event} event
 */
function notify(target, callback, event) {
  try {
    if (typeof callback === "function") callback.call(target, event);
    else callback.handleEvent(event);
  } catch (thrown) {
    native.nextTick(() => {
      throw thrown;
    });
  }
}
