// Splits a stream into lines. There is no terminal to ask questions of.

import { viewOf } from "../bytes.js";
import { TextDecoder } from "../web/encoding.js";
import EventEmitter from "./events.js";

/** @typedef {NodeJS.ReadableStream} Input */

class Interface extends EventEmitter {
  closed = false;
  #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #partLine = "";
  #endedInReturn = false;

  /** @param {Input | { input: Input, signal?: AbortSignal }} given */
  constructor(given) {
    super();
    const { input, signal } = "input" in given ? given : { input: given };
    this.input = input;
    input.on("data", this.#onData).on("end", this.#onEnd).on("error", this.#onError).resume();
    signal?.addEventListener("abort", () => this.close());
  }

  pause() {
    this.input.pause();
    return this;
  }

  resume() {
    if (!this.closed) this.input.resume();
    return this;
  }

  close() {
    if (this.closed) return;
    this.closed = true;
    this.input.pause().off("data", this.#onData).off("end", this.#onEnd).off("error", this.#onError);
    this.emit("close");
  }

  /** The input flows only while the reader waits, so that a long one is never all in memory. */
  async *[Symbol.asyncIterator]() {
    if (this.closed) return;
    let unread = 0;
    const count = () => ++unread && this.pause();
    this.on("line", count);
    try {
      for await (const [line] of EventEmitter.on(this, "line", { close: ["close"] })) {
        yield line;
        if (--unread === 0) this.resume();
      }
    } finally {
      this.close();
    }
  }

  /** @param {unknown} chunk */
  #onData = (chunk) => {
    const text = typeof chunk === "string" ? chunk : this.#decoder.decode(viewOf(chunk), { stream: true });
    if (!text) return;
    const lines = (this.#endedInReturn ? text.replace(/^\n/, "") : text).split(/\r\n?|\n/);
    this.#endedInReturn = text.endsWith("\r");
    lines[0] = this.#partLine + lines[0];
    this.#partLine = lines.pop() ?? "";
    for (const line of lines) this.emit("line", line);
  };

  #onEnd = () => {
    const last = this.#partLine + this.#decoder.decode();
    if (last) this.emit("line", last);
    this.close();
  };

  /** @param {unknown} error */
  #onError = (error) => this.emit("error", error);
}

export default {
  Interface,
  createInterface: (/** @type {Input | { input: Input }} */ given) => new Interface(given),
};
