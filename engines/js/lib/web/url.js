/** @import { UrlParts } from "../native-types.js" */
import { native } from "../native.js";
import { defineInterface, wellFormed } from "./interfaces.js";
import { LIST } from "./pairs.js";
import { ON_CHANGE, parseQuery, URLSearchParams } from "./url-search-params.js";

const SETTABLE = /** @type {const} */ ([
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
]);

export class URL {
  #parts;
  /** @type {URLSearchParams | undefined} */
  #params;
  /** The query is written only when it is read, or else adding many params would take quadratic time. */
  #paramsHaveChanged = false;

  /**
   * @param {unknown} input
   * @param {unknown} [base]
   */
  constructor(input, base) {
    this.#parts = parseUrl(input, base);
  }

  /**
   * @param {unknown} input
   * @param {unknown} [base]
   */
  static canParse(input, base) {
    return tryToParse(input, base) !== undefined;
  }

  /**
   * @param {unknown} input
   * @param {unknown} [base]
   */
  static parse(input, base) {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }

  get href() {
    return this.#current().href;
  }

  set href(href) {
    this.#parts = parseUrl(href);
    this.#readQuery();
  }

  get origin() {
    return this.#parts.origin;
  }

  get searchParams() {
    if (!this.#params) {
      this.#params = new URLSearchParams(this.#parts.search);
      this.#params[ON_CHANGE] = () => {
        this.#paramsHaveChanged = true;
      };
    }
    return this.#params;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }

  #current() {
    if (this.#paramsHaveChanged) this.#parts = native.changeUrl(this.#parts.href, "search", `${this.#params}`);
    this.#paramsHaveChanged = false;
    return this.#parts;
  }

  #readQuery() {
    if (this.#params) this.#params[LIST] = parseQuery(this.#parts.search.slice(1));
    this.#paramsHaveChanged = false;
  }

  static {
    for (const part of SETTABLE) {
      Object.defineProperty(URL.prototype, part, {
        configurable: true,
        /** @this {URL} */
        get() {
          return this.#current()[part];
        },
        /** @this {URL} */
        set(value) {
          this.#parts = native.changeUrl(this.#current().href, part, wellFormed(value));
          if (part === "search") this.#readQuery();
        },
      });
    }
  }
}
defineInterface(URL, (url) => parseUrl(url));

/**
 * @param {unknown} input
 * @param {unknown} [base]
 * @returns {UrlParts}
 */
export function parseUrl(input, base) {
  const parts = tryToParse(input, base);
  if (!parts) throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL", input: `${input}` });
  return parts;
}

/**
 * @param {unknown} input
 * @param {unknown} base
 */
function tryToParse(input, base) {
  return native.parseUrl(wellFormed(input), base === undefined ? undefined : wellFormed(base));
}
