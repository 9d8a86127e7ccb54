// Node's asynchronous forms of work that the sandbox does at once, since it has one thread.

import { checkCallback, setImmediate } from "../web/timers.js";

/**
 * As in Node, a fault in the arguments is thrown, and any other goes to the callback.
 * @param {(...args: any[]) => unknown} work
 */
export function withCallback(work) {
  return (/** @type {any[]} */ ...args) => {
    const callback = checkCallback(args.pop());
    try {
      setImmediate(callback, null, work(...args));
    } catch (error) {
      if (/^ERR_(INVALID_ARG|OUT_OF_RANGE|CRYPTO_INVALID)/.test(Object(error).code)) throw error;
      setImmediate(callback, error);
    }
  };
}
