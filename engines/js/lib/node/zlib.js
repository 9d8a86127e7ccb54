// gzip and deflate both ways, and Brotli's decompression. Options that only tune speed or memory have no effect.

import { concat, NO_BYTES } from "../bytes.js";
import { Compressor, Decompressor, GZIP_FIRST_BYTE, USUAL_LEVEL } from "../codec.js";
import { asBuffer, bytesOf } from "../node-support/buffer.js";
import { withCallback } from "../node-support/callbacks.js";
import { checkInteger, coded } from "../node-support/errors.js";
import Stream from "./stream.js";

/**
 * @typedef {import("node:zlib").ZlibOptions} Options
 * @typedef {Compressor | Decompressor} Codec
 * @typedef {(error?: any) => void} Done
 */

const constants = {
  Z_NO_FLUSH: 0,
  Z_PARTIAL_FLUSH: 1,
  Z_SYNC_FLUSH: 2,
  Z_FULL_FLUSH: 3,
  Z_FINISH: 4,
  Z_NO_COMPRESSION: 0,
  Z_BEST_SPEED: 1,
  Z_BEST_COMPRESSION: 9,
  Z_DEFAULT_COMPRESSION: -1,
  Z_DEFAULT_STRATEGY: 0,
  BROTLI_OPERATION_FLUSH: 1,
};
/** Stands among a stream's chunks for a call of `flush`. */
const FLUSH = asBuffer(new Uint8Array());

/** @type {Record<string, (options: Options) => Codec>} */
const CODECS = {
  Gzip: (options) => compressor("gzip", options),
  Deflate: (options) => compressor("deflate", options),
  DeflateRaw: (options) => compressor("deflate-raw", options),
  Gunzip: () => new Decompressor("gzip"),
  Inflate: () => new Decompressor("deflate"),
  InflateRaw: () => new Decompressor("deflate-raw"),
  Unzip: () => new Decompressor((firstByte) => (firstByte === GZIP_FIRST_BYTE ? "gzip" : "deflate")),
  BrotliDecompress: () => new Decompressor("brotli"),
};

/**
 * @param {"gzip" | "deflate" | "deflate-raw"} format
 * @param {Options} options
 */
function compressor(format, { level = -1, windowBits = 15 }) {
  if (windowBits !== 15) throw coded(TypeError, "ERR_INVALID_ARG_VALUE", "the sandbox's zlib has only 15 windowBits");
  return new Compressor(format, checkInteger(level, "the level", -1, 9) < 0 ? USUAL_LEVEL : level);
}

/**
 * @param {string} name
 * @param {Options} options
 */
function newCodec(name, options) {
  if (options.dictionary) throw coded(TypeError, "ERR_INVALID_ARG_VALUE", "the sandbox's zlib takes no dictionary");
  return CODECS[name](options);
}

/**
 * A `finishFlush` that only flushes leaves a compressed stream open, and forgives one that was cut short.
 * @param {Codec} codec
 * @param {Options} options
 */
function ending(codec, { finishFlush = constants.Z_FINISH }) {
  return finishFlush === constants.Z_FINISH ? codec.end() : codec.write(NO_BYTES, "sync");
}

/**
 * @param {string} name
 * @param {unknown} data
 * @param {Options} options
 */
function convert(name, data, options = {}) {
  const [codec, chunks] = [newCodec(name, options), /** @type {Uint8Array[]} */ ([])];
  let room = options.maxOutputLength ?? Infinity;
  const keep = (/** @type {Iterable<Uint8Array>} */ output) => {
    for (const chunk of output) {
      room -= chunk.length;
      if (room < 0) throw coded(RangeError, "ERR_BUFFER_TOO_LARGE", "the output is longer than maxOutputLength");
      chunks.push(chunk);
    }
  };
  keep(codec.write(bytesOf(data)));
  keep(ending(codec, options));
  return asBuffer(concat(chunks));
}

class CodecStream extends Stream.Transform {
  bytesWritten = 0;
  #codec;
  #options;
  /** @type {(() => void) | undefined} Set while output waits for the reader. */
  #resume;

  /**
   * @param {string} name
   * @param {Options} options
   */
  constructor(name, options = {}) {
    // To a stream, `flush` would be a function.
    super({ ...options, flush: undefined });
    this.#codec = newCodec(name, options);
    this.#options = options;
  }

  /** @param {any[]} args A kind of flush, a callback, or both. */
  flush(...args) {
    this.write(
      FLUSH,
      args.find((arg) => typeof arg === "function"),
    );
  }

  /** @param {() => void} [done] */
  close(done) {
    if (done) Stream.finished(this, () => done());
    this.destroy();
  }

  /**
   * @param {Uint8Array} chunk
   * @param {string} _encoding
   * @param {Done} done
   */
  _transform(chunk, _encoding, done) {
    this.bytesWritten += chunk.length;
    this.#pushAll(this.#codec.write(chunk, chunk === FLUSH || this.#options.flush ? "sync" : "none"), done);
  }

  /** @param {Done} done */
  _flush(done) {
    try {
      for (const chunk of ending(this.#codec, this.#options)) this.push(chunk);
    } catch (error) {
      return done(error);
    }
    done();
  }

  /** @param {number} size */
  _read(size) {
    const resume = this.#resume;
    this.#resume = undefined;
    super._read(size);
    resume?.();
  }

  /**
   * @param {Iterator<Uint8Array, void>} output
   * @param {Done} done
   */
  #pushAll(output, done) {
    for (;;) {
      let chunk;
      try {
        chunk = output.next().value;
      } catch (error) {
        return done(error);
      }
      if (!chunk) return done();
      if (!this.push(chunk)) break;
    }
    this.#resume = () => this.#pushAll(output, done);
  }
}

const functions = Object.keys(CODECS).flatMap((name) => {
  const verb = name[0].toLowerCase() + name.slice(1);
  const Type = class extends CodecStream {
    /** @param {Options} [options] */
    constructor(options) {
      super(name, options);
    }
  };
  return [
    [name, Object.defineProperty(Type, "name", { value: name })],
    [`create${name}`, (/** @type {Options} */ options) => new Type(options)],
    [verb, withCallback(convert.bind(undefined, name))],
    [`${verb}Sync`, convert.bind(undefined, name)],
  ];
});

export default { ...Object.fromEntries(functions), ...constants, constants };
