import { defineInterface, pairsOf } from "../web/interfaces.js";

/** Each name, in lower case, with its values. */
export const FIELDS = Symbol("fields");
export const IS_FROZEN = Symbol("is frozen");
export const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

export class Headers {
  /** @type {Map<string, string[]>} */
  [FIELDS] = new Map();
  [IS_FROZEN] = false;

  /** @param {unknown} [init] */
  constructor(init) {
    if (init === undefined) return;
    for (const [name, value] of pairsOf(init)) addField(this, checkName(name), checkValue(name, value));
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  append(name, value) {
    addField(changeable(this), checkName(name), checkValue(name, value));
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  set(name, value) {
    changeable(this)[FIELDS].set(checkName(name), [checkValue(name, value)]);
  }

  /** @param {string} name */
  delete(name) {
    changeable(this)[FIELDS].delete(checkName(name));
  }

  /** @param {string} name */
  get(name) {
    return fieldOf(this, checkName(name)) ?? null;
  }

  /** @param {string} name */
  has(name) {
    return this[FIELDS].has(checkName(name));
  }

  getSetCookie() {
    return [...(this[FIELDS].get("set-cookie") ?? [])];
  }

  /**
   * @param {(value: string, name: string, headers: Headers) => void} visit
   * @param {unknown} [receiver]
   */
  forEach(visit, receiver) {
    for (const [name, value] of this) visit.call(receiver, value, name, this);
  }

  /** @returns {Generator<[string, string], void>} */
  *entries() {
    for (const name of [...this[FIELDS].keys()].sort()) {
      const values = name === "set-cookie" ? this.getSetCookie() : [fieldOf(this, name)];
      for (const value of values) if (value !== undefined) yield [name, value];
    }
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
defineInterface(Headers, (headers) => Object.fromEntries(headers));

/**
 * For a name and a value that need no checking.
 * @param {Headers} headers
 * @param {string} name
 * @param {string} value
 */
export function addField(headers, name, value) {
  const values = headers[FIELDS].get(name);
  if (values) values.push(value);
  else headers[FIELDS].set(name, [value]);
}

/**
 * @param {Headers} headers
 * @param {string} name
 */
export function fieldOf(headers, name) {
  return headers[FIELDS].get(name)?.join(name === "cookie" ? "; " : ", ");
}

/** @param {Headers} headers */
function changeable(headers) {
  if (headers[IS_FROZEN]) throw new TypeError("these headers are immutable; copy them with `new Headers`");
  return headers;
}

/** @param {unknown} name */
function checkName(name) {
  if (!TOKEN.test(`${name}`)) throw new TypeError(`"${name}" is not a valid name for a header`);
  return `${name}`.toLowerCase();
}

/**
 * @param {unknown} name
 * @param {unknown} value
 */
function checkValue(name, value) {
  const text = `${value}`.replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  // The value is left out of the message, since it is often a secret.
  if (/[\0\n\r\u0100-\uffff]/.test(text)) {
    throw new TypeError(`the header ${name} has a line break, a NUL or a character beyond Latin-1`);
  }
  return text;
}
