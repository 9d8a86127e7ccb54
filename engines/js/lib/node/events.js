// The `events` package, with the functions that Node has gained since it was written.

import EventEmitter from "events/";
import { abortError } from "../node-support/errors.js";
import { EventTarget, LISTENERS } from "../web/events.js";

/**
 * @typedef {any} Emitter An EventEmitter or an EventTarget.
 * @typedef {(...args: any[]) => void} Listener
 */

/**
 * @param {Emitter} emitter
 * @param {string | symbol} name
 * @param {Listener} listener
 * @returns {() => void} Removes it.
 */
function listen(emitter, name, listener) {
  const [add, remove] = emitter.on ? ["on", "removeListener"] : ["addEventListener", "removeEventListener"];
  emitter[add](name, listener);
  return () => emitter[remove](name, listener);
}

/**
 * @param {Emitter} emitter
 * @param {string | symbol} name
 * @param {{ signal?: AbortSignal, close?: string[] }} options
 * @returns {AsyncIterableIterator<unknown[]>}
 */
function on(emitter, name, { signal, close = [] } = {}) {
  if (signal?.aborted) throw abortError(signal);
  /** @type {unknown[][]} */
  const events = [];
  /** @type {unknown[]} */
  const errors = [];
  let [isOpen, change] = [true, Promise.withResolvers()];
  const wake = () => {
    change.resolve(undefined);
    change = Promise.withResolvers();
  };
  const stop = () => {
    isOpen = false;
    for (const remove of removers.splice(0)) remove();
    wake();
  };
  const fail = (/** @type {unknown} */ error) => {
    errors.push(error);
    stop();
  };
  const removers = close.map((closing) => listen(emitter, closing, stop));
  removers.push(listen(emitter, name, (...args) => events.push(args) && wake()));
  if (emitter.on && name !== "error") removers.push(listen(emitter, "error", fail));
  if (signal) removers.push(listen(signal, "abort", () => fail(abortError(signal))));
  return {
    async next() {
      while (isOpen && events.length === 0) await change.promise;
      const value = events.shift();
      if (value) return { value, done: false };
      if (errors.length > 0) throw errors.pop();
      return { value, done: true };
    },
    async return() {
      stop();
      return { value: undefined, done: true };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

/**
 * @param {Emitter} emitter
 * @param {string | symbol} name
 * @param {{ signal?: AbortSignal }} options
 */
function once(emitter, name, { signal } = {}) {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal);
    const settle = (/** @type {Listener} */ how, /** @type {unknown} */ value) => {
      for (const remove of removers) remove();
      how(value);
    };
    const removers = [listen(emitter, name, (...args) => settle(resolve, args))];
    if (emitter.on && name !== "error") removers.push(listen(emitter, "error", (error) => settle(reject, error)));
    if (signal) removers.push(listen(signal, "abort", () => settle(reject, abortError(signal))));
  });
}

/**
 * @param {AbortSignal} signal
 * @param {Listener} listener
 */
function addAbortListener(signal, listener) {
  if (signal.aborted) queueMicrotask(listener);
  return { [Symbol.dispose]: listen(signal, "abort", listener) };
}

/**
 * @param {Emitter} emitter
 * @param {string} name
 */
function getEventListeners(emitter, name) {
  if (!(emitter instanceof EventTarget)) return emitter.listeners(name);
  return emitter[LISTENERS].get(name)?.map(({ callback }) => callback) ?? [];
}

/**
 * An EventTarget has no limit here, so there is none to set.
 * @param {Emitter[]} emitters
 */
function setMaxListeners(most = EventEmitter.defaultMaxListeners, ...emitters) {
  if (emitters.length === 0) EventEmitter.defaultMaxListeners = most;
  for (const emitter of emitters) emitter.setMaxListeners?.(most);
}

/** @param {Emitter} emitter */
function getMaxListeners(emitter) {
  return emitter instanceof EventTarget ? 0 : emitter.getMaxListeners();
}

const errorMonitor = Symbol("events.errorMonitor");
const { emit } = EventEmitter.prototype;

/**
 * @param {string | symbol} name
 * @param {unknown[]} args
 */
EventEmitter.prototype.emit = function (name, ...args) {
  if (name === "error") emit.call(this, errorMonitor, ...args);
  return emit.call(this, name, ...args);
};

export default Object.assign(EventEmitter, {
  addAbortListener,
  errorMonitor,
  getEventListeners,
  getMaxListeners,
  on,
  once,
  setMaxListeners,
});
