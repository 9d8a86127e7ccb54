import { percentDecodeText } from "../bytes.js";
import { defineInterface, pairsOf, wellFormed } from "./interfaces.js";
import { LIST, Pairs, withOnly } from "./pairs.js";

/** Tells the URL that they belong to. */
export const ON_CHANGE = Symbol("on change");

/** @extends {Pairs<string>} */
export class URLSearchParams extends Pairs {
  /** @type {(() => void) | undefined} */
  [ON_CHANGE];

  /** @param {unknown} init */
  constructor(init = "") {
    super();
    this[LIST] =
      Object(init) === init
        ? pairsOf(init).map((pair) => /** @type {[string, string]} */ (pair.map(wellFormed)))
        : parseQuery(wellFormed(init ?? "").replace(/^\?/, ""));
  }

  get size() {
    return this[LIST].length;
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  append(name, value) {
    this[LIST].push([wellFormed(name), wellFormed(value)]);
    this[ON_CHANGE]?.();
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  set(name, value) {
    this[LIST] = withOnly(this[LIST], [wellFormed(name), wellFormed(value)]);
    this[ON_CHANGE]?.();
  }

  /**
   * @param {string} name
   * @param {string} [value]
   */
  has(name, value) {
    return this[LIST].some(matcher(name, value));
  }

  /**
   * @param {string} name
   * @param {string} [value]
   */
  delete(name, value) {
    const matches = matcher(name, value);
    this[LIST] = this[LIST].filter((pair) => !matches(pair));
    this[ON_CHANGE]?.();
  }

  sort() {
    this[LIST].sort(([a], [b]) => Number(a > b) - Number(a < b));
    this[ON_CHANGE]?.();
  }

  toString() {
    return this[LIST].map(([name, value]) => `${encode(name)}=${encode(value)}`).join("&");
  }
}
defineInterface(URLSearchParams, (params) => [...params]);

/**
 * @param {string} query
 * @returns {[string, string][]}
 */
export function parseQuery(query) {
  const fields = query.replaceAll("+", " ").split("&").filter(Boolean);
  return fields.map((field) => {
    const [name, ...value] = field.split("=");
    return [percentDecodeText(name), percentDecodeText(value.join("="))];
  });
}

/** @param {string} text */
function encode(text) {
  return encodeURIComponent(text).replace(/%20|[!'()~]/g, (found) =>
    found === "%20" ? "+" : `%${found.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/**
 * @param {string} name
 * @param {string | undefined} value
 * @returns {(pair: [string, string]) => boolean}
 */
function matcher(name, value) {
  return (pair) => pair[0] === wellFormed(name) && (value === undefined || pair[1] === wellFormed(value));
}
