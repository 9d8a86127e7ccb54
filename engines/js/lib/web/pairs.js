// A list of names and values in which a name may recur, for URLSearchParams and FormData.

import { enumerateMembers, wellFormed } from "./interfaces.js";

export const LIST = Symbol("list");

/** @template Value */
export class Pairs {
  /** @type {[string, Value][]} */
  [LIST] = [];

  /** @param {string} name */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @param {string} name */
  getAll(name) {
    const wanted = wellFormed(name);
    return this[LIST].filter(([other]) => other === wanted).map(([, value]) => value);
  }

  /**
   * @param {(value: Value, name: string, all: this) => void} visit
   * @param {unknown} [receiver]
   */
  forEach(visit, receiver) {
    for (const [name, value] of this) visit.call(receiver, value, name, this);
  }

  /** @returns {Generator<[string, Value], void>} */
  *entries() {
    for (let at = 0; at < this[LIST].length; at++) yield [...this[LIST][at]];
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  [Symbol.iterator]() {
    return this.entries();
  }
}
enumerateMembers(Pairs.prototype);

/**
 * The list with one value for a name, in the place of its first.
 * @template Value
 * @param {[string, Value][]} list
 * @param {[string, Value]} pair
 */
export function withOnly(list, pair) {
  const first = list.findIndex(([name]) => name === pair[0]);
  return list.filter(([name]) => name !== pair[0]).toSpliced(first < 0 ? list.length : first, 0, pair);
}
