import { abortError } from "../../node-support/errors.js";
import * as timers from "../../web/timers.js";

/** @typedef {{ signal?: AbortSignal, ref?: boolean }} Options */

/**
 * @param {(done: () => void) => Disposable & { unref(): unknown }} start
 * @param {unknown} value
 * @param {Options} options
 */
function wait(start, value, { signal, ref = true } = {}) {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal);
    const abort = () => {
      timer[Symbol.dispose]();
      reject(abortError(signal ?? {}));
    };
    const timer = start(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    });
    if (!ref) timer.unref();
    signal?.addEventListener("abort", abort);
  });
}

/**
 * @param {number} [ms]
 * @param {unknown} [value]
 * @param {Options} [options]
 */
function setTimeout(ms, value, options) {
  return wait((done) => timers.setTimeout(done, ms), value, options);
}

/**
 * @param {unknown} [value]
 * @param {Options} [options]
 */
function setImmediate(value, options) {
  return wait(timers.setImmediate, value, options);
}

/**
 * @param {unknown} [value]
 * @param {Options} [options]
 */
async function* setInterval(ms = 1, value, options) {
  for (let due = performance.now() + ms; ; due += ms) yield await setTimeout(due - performance.now(), value, options);
}

const scheduler = {
  wait: (/** @type {number} */ ms, /** @type {Options} */ options) => setTimeout(ms, undefined, options),
  yield: () => setImmediate(),
};

export default { scheduler, setImmediate, setInterval, setTimeout };
