/** @import { Handle } from "../native-types.js" */
import { fromUtf8, NO_BYTES, toUtf8, viewOf } from "../bytes.js";
import { native } from "../native.js";
import { defineInterface, wellFormed } from "./interfaces.js";

/** @typedef {{ fatal?: boolean, ignoreBOM?: boolean }} DecoderOptions */

export class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return toUtf8(`${text}`);
  }

  /**
   * @param {string} text
   * @param {Uint8Array} destination
   */
  encodeInto(text, destination) {
    if (!(destination instanceof Uint8Array)) throw new TypeError("the destination must be a Uint8Array");
    const fitting = utf8Within(`${text}`, destination.length);
    destination.set(fitting);
    return { read: native.decodeUtf8(fitting).length, written: fitting.length };
  }
}
defineInterface(TextEncoder, ["encoding"]);

/**
 * As many whole characters as fit in so many bytes.
 * @param {string} text
 * @param {number} room
 */
export function utf8Within(text, room) {
  const bytes = toUtf8(text.slice(0, room + 1));
  let end = Math.min(room, bytes.length);
  while ((bytes[end] & 0xc0) === 0x80) end--;
  return bytes.subarray(0, end);
}

export class TextDecoder {
  #encoding;
  #fatal;
  #ignoreBOM;
  /** @type {Handle | undefined} While a stream is under way. */
  #decoder;

  /** @param {DecoderOptions} [options] */
  constructor(label = "utf-8", options) {
    const encoding = label === "utf-8" ? label : native.encodingName(wellFormed(label));
    if (!encoding) {
      throw Object.assign(new RangeError(`there is no encoding named ${label}`), {
        code: "ERR_ENCODING_NOT_SUPPORTED",
      });
    }
    this.#encoding = encoding;
    this.#fatal = !!options?.fatal;
    this.#ignoreBOM = !!options?.ignoreBOM;
  }

  get encoding() {
    return this.#encoding;
  }

  get fatal() {
    return this.#fatal;
  }

  get ignoreBOM() {
    return this.#ignoreBOM;
  }

  /**
   * @param {unknown} input
   * @param {{ stream?: boolean }} [options]
   */
  decode(input = NO_BYTES, options) {
    const [bytes, isLast] = [viewOf(input), !options?.stream];
    if (isLast && !this.#decoder && !this.#fatal && this.#encoding === "utf-8") {
      return this.#ignoreBOM ? native.decodeUtf8(bytes) : fromUtf8(bytes);
    }
    const decoder = this.#decoder ?? native.newDecoder(this.#encoding, this.#ignoreBOM);
    this.#decoder = isLast ? undefined : decoder;
    const text = native.decode(decoder, bytes, isLast, this.#fatal);
    if (text !== undefined) return text;
    const error = new TypeError(`the data is not valid ${this.#encoding}`);
    throw Object.assign(error, { code: "ERR_ENCODING_INVALID_ENCODED_DATA" });
  }
}
defineInterface(TextDecoder, ["encoding", "fatal", "ignoreBOM"]);
