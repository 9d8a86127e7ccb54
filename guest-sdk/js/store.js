/** @import { Host } from "./host.js" */

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** A handler's keys and values. A write takes effect at once, even if the job then fails. */
export class Store {
  #host;

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
  }

  /** @param {string} key */
  get(key) {
    const bytes = this.getBytes(key);
    return bytes && decoder.decode(bytes);
  }

  /** @param {string} key */
  getBytes(key) {
    return this.#host.bucket.get(key);
  }

  /**
   * @param {string} key
   * @param {string | Uint8Array} value
   */
  set(key, value) {
    const bytes = typeof value === "string" ? encoder.encode(value) : value;
    if (!(bytes instanceof Uint8Array)) throw new TypeError(`the value for ${key} must be a string or a Uint8Array`);
    this.#host.bucket.set(key, bytes);
  }

  /** @param {string} key */
  has(key) {
    return this.#host.bucket.exists(key);
  }

  /** @param {string} key */
  delete(key) {
    this.#host.bucket.delete(key);
  }

  /**
   * Adds to a counter in one atomic step, and returns the sum. It is kept as decimal text, and starts at 0.
   * @param {string} key
   */
  increment(key, by = 1) {
    return this.#host.increment(key, count(by));
  }

  *keys() {
    yield* this.#host.bucket.keys();
  }
}

/**
 * Checked here, since the worker takes only these.
 * @param {number} value
 */
export function count(value) {
  if (!Number.isSafeInteger(value) || value < 0) throw new RangeError(`${value} is not a whole number, 0 or more`);
  return value;
}
