// Undoes a response's Content-Encoding.

/** @import { Bytes } from "../bytes.js" */
/** @import { Format } from "../native-types.js" */
/** @import { ByteSource } from "../web/streams.js" */
import { Decompressor } from "../codec.js";

export const ACCEPTED_ENCODINGS = "gzip, deflate, br";
/** Each costs memory, and no honest server needs more. */
const MOST_LAYERS = 5;
const ZLIB_METHOD = 8;

/** @type {Map<string, Format | ((firstByte: number) => Format)>} */
const FORMATS = new Map();
FORMATS.set("gzip", "gzip").set("x-gzip", "gzip").set("br", "brotli");
// Some servers leave out zlib's wrapping.
FORMATS.set("deflate", (firstByte) => ((firstByte & 0x0f) === ZLIB_METHOD ? "deflate" : "deflate-raw"));

/**
 * As in Node, a body with an unknown encoding is left as it came.
 * @param {ByteSource} source
 * @param {string} encodings
 * @param {(cause: unknown) => Error} explain
 */
export function decoded(source, encodings, explain) {
  const layers = encodings.toLowerCase().split(",");
  const formats = layers.flatMap((name) => FORMATS.get(name.trim()) ?? []);
  if (formats.length < layers.length) return source;
  if (formats.length > MOST_LAYERS) {
    source.cancel();
    throw explain(new Error(`its response is encoded more than ${MOST_LAYERS} times over`));
  }
  return formats.reduceRight((inner, format) => decompressed(inner, new Decompressor(format), explain), source);
}

/**
 * @param {ByteSource} source
 * @param {Decompressor} decompressor
 * @param {(cause: unknown) => Error} explain
 * @returns {ByteSource}
 */
function decompressed(source, decompressor, explain) {
  /** @type {Iterator<Bytes, void> | undefined} */
  let output;
  return {
    async read() {
      for (;;) {
        try {
          const chunk = output?.next().value;
          if (chunk) return chunk;
        } catch (cause) {
          source.cancel();
          throw explain(cause);
        }
        const input = await source.read();
        if (input) {
          output = decompressor.write(input);
          continue;
        }
        try {
          if (output) decompressor.end();
          return null;
        } catch (cause) {
          throw explain(cause);
        }
      }
    },
    cancel: source.cancel,
  };
}
