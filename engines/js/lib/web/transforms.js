// The streams that encode, decode, compress and decompress.

import { toUtf8, viewOf } from "../bytes.js";
import { Compressor, Decompressor } from "../codec.js";
import { TextDecoder } from "./encoding.js";
import { defineInterface, enumerateMembers } from "./interfaces.js";
import { TransformStream } from "./streams.js";

/** @typedef {Iterable<string | Uint8Array>} Output */

class Transform {
  #stream;

  /** @param {{ write(chunk: unknown): Output, end(): Output }} converter */
  constructor(converter) {
    /**
     * @param {Output} output
     * @param {{ enqueue(chunk: unknown): void }} controller
     */
    const pass = (output, controller) => {
      for (const chunk of output) if (chunk.length > 0) controller.enqueue(chunk);
    };
    this.#stream = new TransformStream({
      transform: (chunk, controller) => pass(converter.write(chunk), controller),
      flush: (controller) => pass(converter.end(), controller),
    });
  }

  get readable() {
    return this.#stream.readable;
  }

  get writable() {
    return this.#stream.writable;
  }
}
enumerateMembers(Transform.prototype);

export class TextEncoderStream extends Transform {
  constructor() {
    let halfOfPair = "";
    super({
      write(chunk) {
        const text = `${halfOfPair}${chunk}`;
        halfOfPair = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
        return [toUtf8(halfOfPair ? text.slice(0, -1) : text)];
      },
      end: () => [toUtf8(halfOfPair)],
    });
  }

  get encoding() {
    return "utf-8";
  }
}

export class TextDecoderStream extends Transform {
  #decoder;

  /**
   * @param {string} [label]
   * @param {import("./encoding.js").DecoderOptions} [options]
   */
  constructor(label, options) {
    const decoder = new TextDecoder(label, options);
    super({ write: (chunk) => [decoder.decode(viewOf(chunk), { stream: true })], end: () => [decoder.decode()] });
    this.#decoder = decoder;
  }

  get encoding() {
    return this.#decoder.encoding;
  }

  get fatal() {
    return this.#decoder.fatal;
  }

  get ignoreBOM() {
    return this.#decoder.ignoreBOM;
  }
}

export class CompressionStream extends Transform {
  /** @param {string} format */
  constructor(format) {
    super(converterOf(new Compressor(checkFormat(format))));
  }
}

export class DecompressionStream extends Transform {
  /** @param {string} format */
  constructor(format) {
    super(converterOf(new Decompressor(checkFormat(format))));
  }
}

for (const type of [TextEncoderStream, TextDecoderStream, CompressionStream, DecompressionStream]) {
  defineInterface(/** @type {{ prototype: Transform, name: string }} */ (type), ["readable", "writable"]);
}

/** @param {Compressor | Decompressor} codec */
function converterOf(codec) {
  return {
    write: (/** @type {unknown} */ chunk) => codec.write(typeof chunk === "string" ? toUtf8(chunk) : viewOf(chunk)),
    end: () => codec.end(),
  };
}

/** @param {string} format */
function checkFormat(format) {
  if (format === "gzip" || format === "deflate" || format === "deflate-raw") return format;
  throw new TypeError(`the format must be "gzip", "deflate" or "deflate-raw", and not ${format}`);
}
