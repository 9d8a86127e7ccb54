import { format, formatWithOptions, inspect, stripVTControlCharacters } from "../inspect.js";
import { isDeepEqual } from "../node-support/deep-equal.js";
import { coded } from "../node-support/errors.js";
import { TextDecoder, TextEncoder } from "../web/encoding.js";
import { wellFormed } from "../web/interfaces.js";
import { checkCallback, setImmediate, setTimeout } from "../web/timers.js";
import process from "./process.js";
import timers from "./timers/promises.js";
import types from "./util/types.js";

/** @typedef {(this: unknown, ...args: any[]) => any} AnyFunction */

/** @param {AnyFunction} original */
function promisify(original) {
  const custom = Reflect.get(checkCallback(original), promisify.custom);
  if (custom) return custom;
  /** @type {AnyFunction} */
  function promised(...args) {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (/** @type {unknown} */ error, /** @type {unknown} */ value) =>
        error ? reject(error) : resolve(value),
      );
    });
  }
  Object.defineProperty(promised, "name", { value: original.name });
  return Object.defineProperty(promised, promisify.custom, { value: promised, configurable: true });
}
promisify.custom = Symbol.for("nodejs.util.promisify.custom");
Object.defineProperty(setTimeout, promisify.custom, { value: timers.setTimeout });
Object.defineProperty(setImmediate, promisify.custom, { value: timers.setImmediate });

/**
 * @param {(...args: any[]) => Promise<unknown>} original
 * @returns {AnyFunction}
 */
function callbackify(original) {
  checkCallback(original);
  return function (...args) {
    const callback = checkCallback(args.pop()).bind(this);
    const falsy = (/** @type {unknown} */ reason) =>
      Object.assign(coded(Error, "ERR_FALSY_VALUE_REJECTION", "a promise was rejected with no reason"), { reason });
    original.apply(this, args).then(
      (value) => process.nextTick(callback, null, value),
      (reason) => process.nextTick(callback, reason || falsy(reason)),
    );
  };
}

/**
 * @param {AnyFunction} original
 * @param {string} message
 */
function deprecate(original, message) {
  let hasWarned = false;
  const warn = () => {
    if (!hasWarned) process.emitWarning(message, "DeprecationWarning");
    hasWarned = true;
    return original;
  };
  return new Proxy(original, {
    apply: (_, receiver, args) => Reflect.apply(warn(), receiver, args),
    construct: (_, args, target) => Reflect.construct(warn(), args, target),
  });
}

/** @param {string} section */
function debuglog(section) {
  const enabled = (process.env.NODE_DEBUG ?? "").toLowerCase().split(",").includes(section.toLowerCase());
  const log = (/** @type {unknown[]} */ ...values) => {
    if (enabled) console.error(`${section.toUpperCase()}: ${format(...values)}`);
  };
  return Object.assign(log, { enabled });
}

/**
 * @param {{ prototype: object }} child
 * @param {{ prototype: object }} parent
 */
function inherits(child, parent) {
  Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

export default {
  TextDecoder,
  TextEncoder,
  _extend: Object.assign,
  callbackify,
  debug: debuglog,
  debuglog,
  deprecate,
  format,
  formatWithOptions,
  inherits,
  inspect,
  isArray: Array.isArray,
  isDeepStrictEqual: (/** @type {unknown} */ a, /** @type {unknown} */ b) => isDeepEqual(a, b, true),
  promisify,
  stripVTControlCharacters,
  toUSVString: wellFormed,
  types,
};
