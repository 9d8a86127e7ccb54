// The web's streams, and the lighter kind that the engine uses until a script asks for one of those.

/** @import { Bytes } from "../bytes.js" */
import * as polyfill from "web-streams-polyfill";
import { showAs } from "../inspect.js";

export { polyfill as streams };
export const { ReadableStream, TransformStream, WritableStream } = polyfill;

/**
 * @typedef {object} ByteSource
 * @property {() => Promise<Bytes | null>} read One at a time. It gives `null` at the end.
 * @property {(reason?: unknown) => void} cancel
 */

const CHUNK_BYTES = 64 << 10;

for (const type of [ReadableStream, WritableStream]) {
  showAs(/** @type {{ prototype: { locked: boolean } }} */ (type), (stream, show) => {
    return `${Reflect.get(stream, Symbol.toStringTag)} ${show({ locked: stream.locked })}`;
  });
}
showAs(TransformStream, ({ readable, writable }, show) => `TransformStream ${show({ readable, writable })}`);

/**
 * Whether it has been read or cancelled. The standard gives scripts no way to ask.
 * @param {polyfill.ReadableStream} stream
 * @returns {boolean}
 */
export function isDisturbed(stream) {
  return Reflect.get(stream, "_disturbed");
}

/**
 * It gives copies, since a stream takes over the memory of each chunk.
 * @param {Bytes} bytes
 * @returns {ByteSource}
 */
export function sourceOfBytes(bytes) {
  let at = 0;
  return {
    async read() {
      const chunk = bytes.slice(at, at + CHUNK_BYTES);
      at += chunk.length;
      return chunk.length > 0 ? chunk : null;
    },
    cancel() {
      at = bytes.length;
    },
  };
}

/**
 * @param {polyfill.ReadableStream} stream
 * @returns {ByteSource}
 */
export function sourceOfStream(stream) {
  const reader = stream.getReader();
  return {
    async read() {
      const { done, value } = await reader.read();
      if (done) return null;
      if (!(value instanceof Uint8Array)) throw new TypeError("each chunk of a body must be a Uint8Array");
      return /** @type {Bytes} */ (value);
    },
    cancel: (reason) => void reader.cancel(reason).catch(() => {}),
  };
}

/** @param {ByteSource} source None of its chunks may be empty. */
export function streamOfSource(source) {
  let isCancelled = false;
  return new ReadableStream({
    type: "bytes",
    async pull(controller) {
      const chunk = await source.read();
      if (isCancelled) return;
      if (chunk) return controller.enqueue(chunk);
      controller.close();
      controller.byobRequest?.respond(0);
    },
    cancel(reason) {
      isCancelled = true;
      source.cancel(reason);
    },
  });
}
