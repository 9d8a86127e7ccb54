// What the web's classes have in common.

import { showAs } from "../inspect.js";

/** Lets the engine make an object whose constructor is closed to scripts. */
export const ENGINES_OWN = Symbol("the engine's own");

/** @param {unknown} token */
export function refuseScripts(token) {
  if (token !== ENGINES_OWN) throw new TypeError("Illegal constructor");
}

/**
 * Gives a class the tag and the enumerable members by which libraries know it.
 * @template {object} T
 * @param {{ prototype: T, name: string }} type
 * @param {(keyof T)[] | ((value: T) => unknown)} [shown] What `console.log` prints of it.
 */
export function defineInterface(type, shown) {
  const { prototype, name } = type;
  enumerateMembers(prototype);
  Object.defineProperty(prototype, Symbol.toStringTag, { value: name, configurable: true });
  if (!shown) return;
  showAs(type, (value, show) => {
    const parts = Array.isArray(shown) ? Object.fromEntries(shown.map((key) => [key, value[key]])) : shown(value);
    return `${name} ${show(parts)}`;
  });
}

/** @param {object} prototype */
export function enumerateMembers(prototype) {
  for (const member of Object.getOwnPropertyNames(prototype)) {
    if (member !== "constructor") Object.defineProperty(prototype, member, { enumerable: true });
  }
}

/** @param {unknown} value */
export function wellFormed(value) {
  return `${value}`.toWellFormed();
}

/**
 * The names and values of either a list of pairs or a record.
 * @param {unknown} init
 * @returns {unknown[][]}
 */
export function pairsOf(init) {
  if (Object(init) !== init) throw new TypeError("expected an object, or a list of names and values");
  const given = /** @type {Iterable<Iterable<unknown>>} */ (init);
  if (!(Symbol.iterator in given)) return Object.entries(given);
  return Array.from(given, (item) => {
    const pair = typeof item === "string" ? [] : [...item];
    if (pair.length !== 2) throw new TypeError("each item of the list must be a name and a value");
    return pair;
  });
}
