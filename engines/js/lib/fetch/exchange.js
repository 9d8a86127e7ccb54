// One request and its response, with no redirects and no decoding.

/** @import { Bytes } from "../bytes.js" */
/** @import { Head, Outgoing, Source } from "../native-types.js" */
/** @import { AbortSignal } from "../web/abort.js" */
/** @import { ByteSource } from "../web/streams.js" */
import { unwatch, watch } from "../event-loop.js";
import { native } from "../native.js";
import { arePlacesWanted, enter, leave } from "./places.js";

/** Two are enough to see the end of a small body, which frees its place whether or not the script reads it. */
const READS_AT_A_TIME = 2;
/** How long a script may pause in a body while other requests wait, before the rest is read into memory. */
const LONGEST_PAUSE_MS = 1000;

/** @type {FinalizationRegistry<Exchange>} */
const abandoned = new FinalizationRegistry((exchange) => exchange.cancel());

export class Exchange {
  #request;
  #content;
  #signal;
  #explain;
  /** @type {Source | undefined} */
  #download;
  /** @type {Source | undefined} */
  #upload;
  /** @type {PromiseWithResolvers<Head>} */
  #head = Promise.withResolvers();
  #hasHead = false;
  /** @type {Bytes[]} */
  #chunks = [];
  /** @type {PromiseWithResolvers<Bytes | null> | undefined} */
  #reader;
  #lastReadAt = -Infinity;
  #isClosed = false;
  /** @type {{ reason: unknown } | undefined} */
  #failure;

  /**
   * @param {Outgoing} request
   * @param {ByteSource | undefined} content
   * @param {AbortSignal | null} signal
   * @param {(cause: unknown, isInBody: boolean) => Error} explain
   */
  constructor(request, content, signal, explain) {
    this.#request = request;
    this.#content = content;
    this.#signal = signal;
    this.#explain = explain;
    signal?.addEventListener("abort", this);
    enter(this);
  }

  get head() {
    return this.#head.promise;
  }

  /**
   * The exchange is cancelled once nothing refers to this.
   * @returns {ByteSource}
   */
  body() {
    const body = { read: () => this.#read(), cancel: () => this.cancel() };
    if (!this.#isClosed || this.#signal) abandoned.register(body, this);
    return body;
  }

  cancel() {
    this.#chunks = [];
    this.#close();
    this.#deliver();
  }

  /** For the signal's `abort`. */
  handleEvent() {
    this.#fail(this.#signal?.reason ?? new DOMException("This operation was aborted", "AbortError"));
  }

  start() {
    this.#attempt(() => {
      const [download, upload] = native.httpSend(this.#request);
      this.#download = download;
      this.#awaitHead(download);
      if (!this.#content) return;
      this.#upload = upload;
      this.#send(this.#content, upload).catch((cause) => this.#upload && this.#fail(this.#explain(cause, false)));
    });
  }

  evict() {
    this.#fail(this.#explain("an earlier job left it open, and a later one needed its place", this.#hasHead));
  }

  readAheadIfNeglected() {
    const isNeglected = this.#hasHead && !this.#reader && native.now() - this.#lastReadAt > LONGEST_PAUSE_MS;
    if (isNeglected) this.#awaitChunks();
    return isNeglected;
  }

  /**
   * If the exchange closes meanwhile, this is never resumed.
   * @param {ByteSource} content
   * @param {Source} upload
   */
  async #send(content, upload) {
    for (let chunk = await content.read(); chunk; chunk = await content.read()) {
      for (let at = 0; at < chunk.length; ) {
        const written = native.httpWrite(upload, chunk.subarray(at));
        if (written === undefined) return this.#stopSending();
        if (written === 0) await new Promise((resume) => watch(upload, () => resume(undefined)));
        at += written;
      }
    }
    native.httpEndUpload(upload, true);
    this.#content = this.#upload = undefined;
  }

  #stopSending() {
    if (this.#upload) {
      unwatch(this.#upload);
      native.httpEndUpload(this.#upload, false);
    }
    const content = this.#content;
    this.#content = this.#upload = undefined;
    content?.cancel(this.#failure?.reason);
  }

  /** @param {Source} download */
  #awaitHead(download) {
    const takeHead = () => {
      const head = native.httpHead(download);
      if (!head) return this.#awaitHead(download);
      this.#hasHead = true;
      this.#head.resolve(head);
      this.#takeChunks(download);
    };
    watch(download, () => this.#attempt(takeHead));
  }

  /** It goes by way of the event loop even if there is data, so that a fast server cannot hold up a timeout. */
  #awaitChunks() {
    const download = this.#download;
    if (!download) return;
    watch(download, () => {
      this.#attempt(() => this.#takeChunks(download));
      if (arePlacesWanted()) this.readAheadIfNeglected();
    });
  }

  /** @param {Source} download */
  #takeChunks(download) {
    for (let reads = 0; reads < READS_AT_A_TIME; reads++) {
      const chunk = native.httpRead(download);
      if (chunk === null) this.#close();
      if (!chunk) break;
      this.#chunks.push(chunk);
    }
    this.#deliver();
    if (this.#reader) this.#awaitChunks();
  }

  #read() {
    this.#reader = Promise.withResolvers();
    const { promise } = this.#reader;
    this.#deliver();
    if (this.#reader) this.#awaitChunks();
    return promise;
  }

  #deliver() {
    if (this.#chunks.length === 0) {
      if (!this.#isClosed) return;
      this.#signal?.removeEventListener("abort", this);
    }
    if (!this.#reader) return;
    const chunk = this.#chunks.shift();
    if (!chunk && this.#failure) this.#reader.reject(this.#failure.reason);
    else this.#reader.resolve(chunk ?? null);
    this.#reader = undefined;
    this.#lastReadAt = native.now();
  }

  /** @param {() => void} step */
  #attempt(step) {
    try {
      step();
    } catch (cause) {
      this.#fail(this.#explain(cause, this.#hasHead));
    }
  }

  /** @param {unknown} reason */
  #fail(reason) {
    this.#failure ??= { reason };
    this.#head.reject(reason);
    this.cancel();
  }

  #close() {
    if (this.#isClosed) return;
    this.#isClosed = true;
    if (this.#download) {
      unwatch(this.#download);
      native.httpClose(this.#download);
      this.#download = undefined;
    }
    this.#stopSending();
    leave(this);
  }
}
