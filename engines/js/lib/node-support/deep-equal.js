// Whether two values are alike all the way down, by the rules of node:assert.

import { viewOf } from "../bytes.js";
import { native } from "../native.js";

/**
 * @param {any} a
 * @param {any} b
 * @param {boolean} isStrict
 * @param {[object, object][]} ancestors
 * @returns {boolean}
 */
export function isDeepEqual(a, b, isStrict, ancestors = []) {
  if (Object.is(a, b)) return true;
  if (!isObject(a) || !isObject(b)) return !isStrict && !isObject(a) && !isObject(b) && isLooselyEqual(a, b);
  if (isStrict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
  if (tagOf(a) !== tagOf(b)) return false;
  if (ancestors.some(([left, right]) => left === a && right === b)) return true;

  ancestors.push([a, b]);
  const alike = (/** @type {unknown} */ x, /** @type {unknown} */ y) => isDeepEqual(x, y, isStrict, ancestors);
  const [keys, otherKeys] = [keysOf(a, isStrict), keysOf(b, isStrict)];
  const isEqual =
    haveLikeContents(a, b, isStrict, alike) &&
    keys.length === otherKeys.length &&
    keys.every((key) => isEnumerable(b, key) && alike(Reflect.get(a, key), Reflect.get(b, key)));
  ancestors.pop();
  return isEqual;
}

/**
 * @param {unknown} a
 * @param {unknown} b
 */
export function isLooselyEqual(a, b) {
  // biome-ignore lint/suspicious/noDoubleEquals: this is what Node's older assertions mean by equal
  return a == b || Object.is(a, b);
}

/**
 * Compares what is not in their enumerable properties.
 * @param {any} a
 * @param {any} b
 * @param {boolean} isStrict
 * @param {(a: unknown, b: unknown) => boolean} alike
 */
function haveLikeContents(a, b, isStrict, alike) {
  if (Array.isArray(a)) return a.length === b.length;
  if (a instanceof Error)
    return ["name", "message", "cause", "errors"].every((key) => alike(Reflect.get(a, key), b[key]));
  if (a instanceof URL) return a.href === b.href;
  const kind = native.classOf(a);
  if (kind === "Map" || kind === "Set") return a.size === b.size && canPair([...a], [...b], alike);
  if (kind === "RegExp") return `${a}` === `${b}` && a.lastIndex === b.lastIndex;
  if (/^(BigInt|Boolean|Date|Number|String|Symbol)$/.test(`${kind}`)) return Object.is(a.valueOf(), b.valueOf());
  if (!isStrict && kind?.startsWith("Float")) return alike([...a], [...b]);
  if (ArrayBuffer.isView(a) || kind?.endsWith("ArrayBuffer")) return native.areEqual(viewOf(a), viewOf(b));
  return kind !== "WeakMap" && kind !== "WeakSet";
}

/**
 * @param {unknown[]} items
 * @param {unknown[]} others
 * @param {(a: unknown, b: unknown) => boolean} alike
 */
function canPair(items, others, alike) {
  return items.every((item) => {
    const at = others.findIndex((other) => alike(item, other));
    return at >= 0 && others.splice(at, 1);
  });
}

/**
 * @param {object} value
 * @param {boolean} withSymbols
 */
function keysOf(value, withSymbols) {
  if (ArrayBuffer.isView(value)) return [];
  return withSymbols ? Reflect.ownKeys(value).filter((key) => isEnumerable(value, key)) : Object.keys(value);
}

/**
 * @param {object} value
 * @param {PropertyKey} key
 */
function isEnumerable(value, key) {
  return Object.prototype.propertyIsEnumerable.call(value, key);
}

/** @param {unknown} value */
function isObject(value) {
  return typeof value === "object" && value !== null;
}

/** @param {object} value */
function tagOf(value) {
  return Object.prototype.toString.call(value);
}
