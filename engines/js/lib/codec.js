// Compresses or decompresses one stream, for `fetch`, the web's streams and node:zlib.

/** @import { Bytes } from "./bytes.js" */
/** @import { Flush, Format, Handle } from "./native-types.js" */
import { NO_BYTES } from "./bytes.js";
import { native } from "./native.js";

export const USUAL_LEVEL = 6;
export const GZIP_FIRST_BYTE = 0x1f;

export class Compressor {
  #codec;

  /** @param {Exclude<Format, "brotli">} format */
  constructor(format, level = USUAL_LEVEL) {
    this.#codec = native.newCompressor(format, level);
  }

  /**
   * @param {Uint8Array} input
   * @param {Flush} flush
   * @returns {Generator<Bytes, void>}
   */
  *write(input, flush = "none") {
    for (;;) {
      const [output, used, hasEnded] = native.codecStep(this.#codec, input, flush);
      input = input.subarray(used);
      if (output.length > 0) yield output;
      if (hasEnded || (input.length === 0 && output.length === 0)) return;
    }
  }

  end() {
    return this.write(NO_BYTES, "finish");
  }
}

export class Decompressor {
  #choose;
  /** @type {Format | undefined} */
  #format;
  /** @type {Handle | undefined} */
  #codec;
  #hasEnded = false;

  /** @param {Format | ((firstByte: number) => Format)} format */
  constructor(format) {
    this.#choose = typeof format === "string" ? () => format : format;
  }

  /**
   * Ignores what follows the end, as Node does.
   * @param {Uint8Array} input
   * @returns {Generator<Bytes, void>}
   */
  *write(input) {
    if (input.length === 0) return;
    this.#format ??= this.#choose(input[0]);
    for (;;) {
      if (this.#hasEnded) {
        // A gzip file may be several, end to end.
        if (this.#format !== "gzip" || input[0] !== GZIP_FIRST_BYTE) return;
        this.#codec = undefined;
      }
      this.#codec ??= native.newDecompressor(this.#format);
      const [output, used, hasEnded] = step(this.#codec, input);
      this.#hasEnded = hasEnded;
      input = input.subarray(used);
      if (output.length > 0) yield output;
      else if (input.length === 0) return;
    }
  }

  /** @returns {Bytes[]} */
  end() {
    if (!this.#hasEnded) throw Object.assign(new Error("unexpected end of file"), { code: "Z_BUF_ERROR" });
    return [];
  }
}

/**
 * @param {Handle} codec
 * @param {Uint8Array} input
 */
function step(codec, input) {
  try {
    return native.codecStep(codec, input, "none");
  } catch (error) {
    throw Object.assign(/** @type {Error} */ (error), { code: "Z_DATA_ERROR" });
  }
}
