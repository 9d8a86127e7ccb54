import { CryptoKey, copyKey } from "../crypto/key.js";
import { native } from "../native.js";
import { Blob, File } from "./blob.js";

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

/**
 * @param {unknown} value
 * @param {{ transfer?: Iterable<unknown> }} [options]
 */
export function structuredClone(value, options) {
  const transferred = Array.from(options?.transfer ?? [], (buffer) => {
    if (buffer instanceof ArrayBuffer && !buffer.detached) return buffer;
    throw new DOMException("only an ArrayBuffer that is still attached can be transferred", "DataCloneError");
  });
  const copy = clone(value, new Map());
  for (const buffer of transferred) buffer.transfer(0);
  return copy;
}

/**
 * @param {any} value
 * @param {Map<unknown, unknown>} copies
 * @returns {any}
 */
function clone(value, copies) {
  if (typeof value === "symbol" || typeof value === "function") throw uncloneable(typeof value);
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  const kind = native.classOf(value);
  const whole = cloneAtOnce(value, kind, copies);
  const copy = whole ?? emptyLike(value, kind);
  copies.set(value, copy);
  if (whole) return whole;

  if (kind === "Map") {
    for (const [key, item] of value) copy.set(clone(key, copies), clone(item, copies));
  } else if (kind === "Set") {
    for (const item of value) copy.add(clone(item, copies));
  } else if (kind === "Error") {
    if (Object.hasOwn(value, "cause")) define(copy, "cause", clone(value.cause, copies), false);
  } else {
    for (const key of Object.keys(value)) {
      if (key === "__proto__") define(copy, key, clone(value[key], copies), true);
      else copy[key] = clone(value[key], copies);
    }
  }
  return copy;
}

/**
 * For the kinds that cannot be part of a cycle.
 * @param {any} value
 * @param {string | undefined} kind
 * @param {Map<unknown, unknown>} copies
 * @returns {object | undefined}
 */
function cloneAtOnce(value, kind, copies) {
  switch (kind) {
    case "Object":
      if (value instanceof File) return new File([value], value.name, value);
      if (value instanceof Blob) return value.slice(0, value.size, value.type);
      return value instanceof CryptoKey ? copyKey(value) : undefined;
    case "Boolean":
    case "Number":
    case "String":
    case "BigInt":
      return Object(value.valueOf());
    case "Date":
      return new Date(value.getTime());
    case "RegExp":
      return new RegExp(value.source, value.flags);
    case "ArrayBuffer":
      return value.slice(0);
    case "SharedArrayBuffer":
      return value;
    case "DOMException":
      return new DOMException(value.message, value.name);
  }
  if (!ArrayBuffer.isView(value)) return undefined;
  const length = Reflect.get(value, kind === "DataView" ? "byteLength" : "length");
  return new (Reflect.get(globalThis, `${kind}`))(clone(value.buffer, copies), value.byteOffset, length);
}

/**
 * @param {any} value
 * @param {string | undefined} kind
 * @returns {any}
 */
function emptyLike(value, kind) {
  switch (kind) {
    case "Object":
    case "Arguments":
      return {};
    case "Array":
      return new Array(value.length);
    case "Map":
      return new Map();
    case "Set":
      return new Set();
    case "Error": {
      const Type = ERRORS.find(({ name }) => name === value.name) ?? Error;
      return define(new Type(value.message), "stack", value.stack, false);
    }
  }
  throw uncloneable(kind);
}

/**
 * @param {object} target
 * @param {string} key
 * @param {unknown} value
 * @param {boolean} enumerable
 */
function define(target, key, value, enumerable) {
  return Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
}

/** @param {string | undefined} kind */
function uncloneable(kind) {
  return new DOMException(`a ${kind} could not be cloned`, "DataCloneError");
}
