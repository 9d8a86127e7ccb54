// Hashes of bytes that are all at hand.

/** @import { Handle } from "../native-types.js" */
import { native } from "../native.js";

export const HASHES = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512", "sha512-256"];

/**
 * @param {string} hash One of `HASHES`.
 * @param {Uint8Array} bytes
 */
export function digest(hash, bytes) {
  return sum(native.newHash(hash), bytes);
}

/**
 * @param {string} hash
 * @param {Uint8Array} key
 * @param {Uint8Array} bytes
 */
export function hmac(hash, key, bytes) {
  return sum(native.newHmac(hash, key), bytes);
}

/**
 * @param {Handle | undefined} started
 * @param {Uint8Array} bytes
 */
function sum(started, bytes) {
  const hasher = /** @type {Handle} */ (started);
  native.hashAdd(hasher, bytes);
  return native.hashSum(hasher);
}
