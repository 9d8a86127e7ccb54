// The content of a request or a response. It becomes a web stream only if a script asks for one, as those are slow.

/** @import { ReadableStream as Stream } from "web-streams-polyfill" */
/** @import { Bytes } from "../bytes.js" */
/** @import { ByteSource } from "../web/streams.js" */
import { concat, isBinary, toUtf8, viewOf } from "../bytes.js";
import { Blob, BYTES } from "../web/blob.js";
import { FormData } from "../web/form-data.js";
import { isDisturbed, ReadableStream, sourceOfBytes, sourceOfStream, streamOfSource } from "../web/streams.js";
import { URLSearchParams } from "../web/url-search-params.js";
import { encodeForm } from "./multipart.js";

export class Body {
  /** All of it, if that was known from the start. Such a body has a length, and can be sent again. */
  bytes;
  #source;
  #stream;
  #isTaken = false;

  /** @param {{ bytes?: Bytes, source?: ByteSource, stream?: Stream }} content */
  constructor({ bytes, source, stream }) {
    this.bytes = bytes;
    this.#source = source;
    this.#stream = stream;
  }

  /**
   * A body, and its media type, from what a script gave.
   * @param {any} value
   * @returns {[Body, string?]}
   */
  static from(value) {
    if (typeof value === "string") return [new Body({ bytes: toUtf8(value) }), "text/plain;charset=UTF-8"];
    if (isBinary(value)) return [new Body({ bytes: viewOf(value).slice() })];
    if (value instanceof Blob) return [new Body({ bytes: value[BYTES] }), value.type];
    if (value instanceof URLSearchParams) {
      return [new Body({ bytes: toUtf8(`${value}`) }), "application/x-www-form-urlencoded;charset=UTF-8"];
    }
    if (value instanceof FormData) {
      const { bytes, type } = encodeForm(value);
      return [new Body({ bytes }), type];
    }
    if (value instanceof ReadableStream) return [new Body({ stream: value }).#unused()];
    if (value[Symbol.asyncIterator]) return [new Body({ stream: ReadableStream.from(chunksOf(value)) })];
    return Body.from(`${value}`);
  }

  get isUsed() {
    return this.#isTaken || (this.#stream !== undefined && isDisturbed(this.#stream));
  }

  get stream() {
    if (!this.#stream) {
      this.#stream = streamOfSource(this.#isTaken ? sourceOfBytes(new Uint8Array()) : this.#asSource());
      if (this.#isTaken) this.#stream.getReader().read();
    }
    return this.#stream;
  }

  /** Uses it up, and gives a body that has its content. */
  take() {
    this.#unused().#isTaken = true;
    const source = this.#stream ? sourceOfStream(this.#stream) : this.#source;
    return new Body({ bytes: this.bytes, source: this.bytes ? undefined : source });
  }

  /** Uses it up, and gives its chunks. */
  open() {
    return this.take().#asSource();
  }

  /** @returns {Promise<Bytes>} They may be shared, so they must not reach a script. */
  async readAll() {
    const source = this.open();
    if (this.bytes) return this.bytes;
    const chunks = [];
    for (let chunk = await source.read(); chunk; chunk = await source.read()) chunks.push(chunk);
    return chunks.length === 1 ? chunks[0] : concat(chunks);
  }

  clone() {
    if (this.#unused().bytes) return new Body({ bytes: this.bytes });
    const [kept, stream] = this.stream.tee();
    this.#stream = kept;
    return new Body({ stream });
  }

  #asSource() {
    return this.#source ?? sourceOfBytes(/** @type {Bytes} */ (this.bytes));
  }

  #unused() {
    if (this.isUsed || this.#stream?.locked) throw new TypeError("Body is unusable: it has already been read");
    return this;
  }
}

/** @param {AsyncIterable<unknown>} iterable Such as one of Node's streams. */
async function* chunksOf(iterable) {
  for await (const chunk of iterable) yield typeof chunk === "string" ? toUtf8(chunk) : viewOf(chunk, "a chunk");
}
