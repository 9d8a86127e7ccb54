// Bytes, in the shapes that scripts give them.

import { native } from "./native.js";

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

export const NO_BYTES = new Uint8Array();

/**
 * @param {unknown} value
 * @returns {value is ArrayBuffer | ArrayBufferView}
 */
export function isBinary(value) {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer || value instanceof SharedArrayBuffer;
}

/**
 * The same memory, as a plain array of bytes.
 * @param {unknown} value
 * @returns {Bytes}
 */
export function viewOf(value, what = "the data") {
  if (!isBinary(value)) {
    const message = `${what} must be an ArrayBuffer, a Buffer, a typed array or a DataView`;
    throw Object.assign(new TypeError(message), { code: "ERR_INVALID_ARG_TYPE" });
  }
  if (!ArrayBuffer.isView(value)) return new Uint8Array(value);
  return new Uint8Array(/** @type {ArrayBuffer} */ (value.buffer), value.byteOffset, value.byteLength);
}

/**
 * @param {Uint8Array[]} chunks
 * @returns {Bytes} A copy.
 */
export function concat(chunks) {
  const whole = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let at = 0;
  for (const chunk of chunks) {
    whole.set(chunk, at);
    at += chunk.length;
  }
  return whole;
}

/** @param {string} text */
export function toUtf8(text) {
  return native.encodeUtf8(text.toWellFormed());
}

/**
 * Leaves out a byte order mark.
 * @param {Uint8Array} bytes
 */
export function fromUtf8(bytes) {
  return native.decodeUtf8(bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? bytes.subarray(3) : bytes);
}

/**
 * Takes either alphabet and skips what is in neither, as Node does.
 * @param {string} text
 * @returns {Bytes}
 */
export function fromBase64(text) {
  try {
    return Uint8Array.fromBase64(text, { alphabet: text.includes("-") || text.includes("_") ? "base64url" : "base64" });
  } catch {
    const digits = text
      .split("=", 1)[0]
      .replaceAll("-", "+")
      .replaceAll("_", "/")
      .replace(/[^A-Za-z0-9+/]+/g, "");
    return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
  }
}

/** @param {Uint8Array} bytes */
export function toBase64Url(bytes) {
  return bytes.toBase64({ alphabet: "base64url", omitPadding: true });
}

/**
 * A `%` that starts no escape stays as it is.
 * @param {string} text
 */
export function percentDecode(text) {
  const pieces = text.split(/((?:%[\da-f]{2})+)/i);
  return concat(pieces.map((piece, n) => (n % 2 ? Uint8Array.fromHex(piece.replaceAll("%", "")) : toUtf8(piece))));
}

/**
 * Like `decodeURIComponent`, but it never throws.
 * @param {string} text
 */
export function percentDecodeText(text) {
  return text.includes("%") ? native.decodeUtf8(percentDecode(text)) : text;
}
