// readable-stream, with the bridges to the web's streams that it leaves out.

/** @import * as Node from "node:stream" */
import Stream from "readable-stream/lib/stream.js";
// The package would load this when it is first needed, and so again in each job.
import "readable-stream/lib/internal/streams/duplexify.js";
import { ReadableStream, WritableStream } from "../web/streams.js";

/**
 * @typedef {import("web-streams-polyfill").ReadableStream} WebReadable
 * @typedef {import("web-streams-polyfill").WritableStream} WebWritable
 * @typedef {(error?: any) => void} Done
 */

const { Duplex, Readable, Writable, promises } = Stream;

/** @param {Node.Readable} stream */
function readableToWeb(stream) {
  const chunks = stream[Symbol.asyncIterator]();
  // The iterator listens only once it has been asked for a chunk, and then reports an earlier error too.
  stream.on("error", () => {});
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else
        controller.enqueue(value instanceof Uint8Array && !stream.readableObjectMode ? new Uint8Array(value) : value);
    },
    cancel: (reason) => void stream.destroy(reason),
  });
}

/** @param {Node.Writable} stream */
function writableToWeb(stream) {
  const finished = promises.finished(stream, { readable: false });
  return new WritableStream({
    start: (controller) => void finished.catch((error) => controller.error(error)),
    write: (chunk) =>
      new Promise((resolve, reject) => stream.write(chunk, (error) => (error ? reject(error) : resolve()))),
    close() {
      stream.end();
      return finished;
    },
    abort: (reason) => void stream.destroy(reason),
  });
}

/**
 * @param {{ readable?: WebReadable, writable?: WebWritable }} pair
 * @param {object} [options]
 * @returns {any} The options for a stream of Node's that passes its work on to these.
 */
function delegating({ readable, writable }, options) {
  const [reader, writer] = [readable?.getReader(), writable?.getWriter()];
  return {
    ...options,
    /** @this {Node.Readable} */
    read() {
      reader?.read().then(
        ({ done, value }) => this.push(done ? null : value),
        (error) => this.destroy(error),
      );
    },
    /** @type {(chunk: unknown, encoding: string, done: Done) => void} */
    write: (chunk, _, done) => void writer?.write(chunk).then(() => done(), done),
    final: (/** @type {Done} */ done) => void writer?.close().then(() => done(), done),
    /** @type {(error: unknown, done: Done) => void} */
    destroy(error, done) {
      Promise.allSettled([reader?.cancel(error), writer?.abort(error)]).then(() => done(error));
    },
  };
}

Object.assign(Readable, {
  toWeb: readableToWeb,
  /** @type {(readable: WebReadable, options?: object) => Node.Readable} */
  fromWeb: (readable, options) => new Readable(delegating({ readable }, options)),
});
Object.assign(Writable, {
  toWeb: writableToWeb,
  /** @type {(writable: WebWritable, options?: object) => Node.Writable} */
  fromWeb: (writable, options) => new Writable(delegating({ writable }, options)),
});
Object.assign(Duplex, {
  toWeb: (/** @type {Node.Duplex} */ stream) => ({ readable: readableToWeb(stream), writable: writableToWeb(stream) }),
  /** @type {(pair: { readable: WebReadable, writable: WebWritable }, options?: object) => Node.Duplex} */
  fromWeb: (pair, options) => new Duplex(delegating(pair, options)),
});

export default Stream;
