// The `buffer` package, with the engine's encodings in place of its own, which are slow and lack base64url.

/** @import { Bytes } from "../bytes.js" */
import portable from "buffer/";
import { fromBase64, toBase64Url, toUtf8, viewOf } from "../bytes.js";
import { native } from "../native.js";
import { utf8Within } from "../web/encoding.js";
import { checkInteger } from "./errors.js";

/** @typedef {{ encode?: (text: string) => Bytes, decode: (bytes: Uint8Array) => string }} Encoding */

export const Buffer = /** @type {BufferConstructor} */ (/** @type {unknown} */ (portable.Buffer));

/** @type {Encoding} */
const UTF8 = { encode: toUtf8, decode: native.decodeUtf8 };
/** @type {Map<string, Encoding>} */
const ENCODINGS = new Map([
  ["utf8", UTF8],
  ["utf-8", UTF8],
  ["base64", { encode: fromBase64, decode: (bytes) => bytes.toBase64() }],
  ["base64url", { encode: fromBase64, decode: toBase64Url }],
  ["hex", { encode: fromHex, decode: (bytes) => bytes.toHex() }],
  ["latin1", { decode: native.decodeLatin1 }],
  ["binary", { decode: native.decodeLatin1 }],
]);

/** @type {Record<string, (...args: any[]) => any>} */
const { from: portableFrom, byteLength, isEncoding } = /** @type {any} */ (Buffer);
const { toString: portableToString, write } = Buffer.prototype;

/**
 * The same memory, as a Buffer.
 * @param {Uint8Array} bytes Nothing else may refer to this object.
 * @returns {globalThis.Buffer}
 */
export function asBuffer(bytes) {
  return Object.setPrototypeOf(bytes, Buffer.prototype);
}

/**
 * @param {unknown} data
 * @param {string} [encoding]
 * @returns {Uint8Array}
 */
export function bytesOf(data, encoding) {
  return typeof data === "string" ? Buffer.from(data, /** @type {BufferEncoding} */ (encoding)) : viewOf(data);
}

/** @param {unknown} name */
function encodingOf(name) {
  return typeof name === "string" && name ? ENCODINGS.get(name.toLowerCase()) : UTF8;
}

/**
 * It stops at the first fault, as Node does.
 * @param {string} text
 */
function fromHex(text) {
  const fault = text.search(/[^\da-f]/i);
  return Uint8Array.fromHex(text.slice(0, (fault < 0 ? text.length : fault) & ~1));
}

/**
 * It is not a method, since some packages call it with `new`.
 * @param {unknown} value
 * @param {unknown} [encoding]
 * @param {unknown} [length]
 */
function from(value, encoding, length) {
  if (value instanceof Uint8Array) return asBuffer(new Uint8Array(value));
  const bytes = typeof value === "string" && encodingOf(encoding)?.encode?.(value);
  return bytes ? asBuffer(bytes) : portableFrom(value, encoding, length);
}

Object.assign(Buffer, {
  from,
  /**
   * @param {unknown} value
   * @param {string} [name]
   */
  byteLength(value, name) {
    if (typeof value !== "string") return byteLength(value);
    if (encodingOf(name) === UTF8) return native.utf8Length(value);
    return /^base64/i.test(`${name}`) ? (value.replace(/==?$/, "").length * 3) >>> 2 : byteLength(value, name);
  },
  isEncoding: (/** @type {unknown} */ name) => isEncoding(name) || /^base64url$/i.test(`${name}`),
});

Object.assign(Buffer.prototype, {
  /**
   * @this {Uint8Array}
   * @param {string} [name]
   * @param {number} [end]
   */
  toString(name, start = 0, end) {
    const decode = encodingOf(name)?.decode;
    if (!decode) return portableToString.call(this, name, start, end);
    if (start === 0 && end === undefined) return decode(this);
    return decode(viewOf(this).subarray(Math.max(start, 0), Math.max(end ?? this.length, 0)));
  },
  /**
   * The offset, the length and the encoding may each be left out.
   * @this {Uint8Array}
   * @param {string} text
   * @param {unknown[]} rest
   */
  write(text, ...rest) {
    const [offset = 0, length = this.length] = rest.filter((value) => typeof value !== "string");
    const encoding = encodingOf(rest.find((value) => typeof value === "string"));
    if (!encoding?.encode || typeof text !== "string") return write.call(this, text, ...rest);
    const at = checkInteger(offset, "the offset", 0, this.length);
    const room = Math.min(checkInteger(length, "the length", 0, this.length), this.length - at);
    const bytes = encoding === UTF8 ? utf8Within(text, room) : encoding.encode(text).subarray(0, room);
    this.set(bytes, at);
    return bytes.length;
  },
});
