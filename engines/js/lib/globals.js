// What scripts find in `globalThis`, besides the language's own. It is all in the engine's snapshot, so it costs a job
// nothing until it is used. QuickJS itself has `atob`, `btoa`, `DOMException` and `queueMicrotask`.

import { Crypto, crypto } from "./crypto/crypto.js";
import { CryptoKey } from "./crypto/key.js";
import { SubtleCrypto } from "./crypto/subtle.js";
import { fetch } from "./fetch/fetch.js";
import { Headers } from "./fetch/headers.js";
import { Request } from "./fetch/request.js";
import { Response } from "./fetch/response.js";
import { native } from "./native.js";
import process from "./node/process.js";
import { Buffer } from "./node-support/buffer.js";
import { AbortController, AbortSignal } from "./web/abort.js";
import { Blob, File } from "./web/blob.js";
import { console } from "./web/console.js";
import { TextDecoder, TextEncoder } from "./web/encoding.js";
import { CustomEvent, Event, EventTarget } from "./web/events.js";
import { FormData } from "./web/form-data.js";
import { Performance, performance } from "./web/performance.js";
import { streams } from "./web/streams.js";
import { structuredClone } from "./web/structured-clone.js";
import { clearImmediate, clearInterval, clearTimeout, setImmediate, setInterval, setTimeout } from "./web/timers.js";
import * as transforms from "./web/transforms.js";
import { URL } from "./web/url.js";
import { URLSearchParams } from "./web/url-search-params.js";

// QuickJS's own generator would give every job the numbers that follow the snapshot's.
Math.random = native.random;

const events = new EventTarget();
const globals = {
  ...streams,
  ...transforms,
  AbortController,
  AbortSignal,
  Blob,
  Buffer,
  Crypto,
  CryptoKey,
  CustomEvent,
  Event,
  EventTarget,
  File,
  FormData,
  Headers,
  Performance,
  Request,
  Response,
  SubtleCrypto,
  TextDecoder,
  TextEncoder,
  URL,
  URLSearchParams,
  addEventListener: events.addEventListener.bind(events),
  clearImmediate,
  clearInterval,
  clearTimeout,
  console,
  crypto,
  dispatchEvent: events.dispatchEvent.bind(events),
  fetch,
  global: globalThis,
  performance,
  process,
  removeEventListener: events.removeEventListener.bind(events),
  self: globalThis,
  setImmediate,
  setInterval,
  setTimeout,
  structuredClone,
};
for (const [name, value] of Object.entries(globals)) {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}
