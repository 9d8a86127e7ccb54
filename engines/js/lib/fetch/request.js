/** @import { UrlParts } from "../native-types.js" */
import { AbortSignal } from "../web/abort.js";
import { defineInterface } from "../web/interfaces.js";
import { parseUrl } from "../web/url.js";
import { Headers, TOKEN } from "./headers.js";
import { BODY, Message } from "./message.js";

/** Each option that is kept as it is given, with its usual value. Most mean something only to a browser. */
const OPTIONS = {
  cache: "default",
  credentials: "same-origin",
  duplex: "half",
  integrity: "",
  keepalive: false,
  mode: "cors",
  redirect: "follow",
  referrer: "about:client",
  referrerPolicy: "",
};
const OPTION_NAMES = /** @type {(keyof typeof OPTIONS)[]} */ (Object.keys(OPTIONS));

/**
 * @typedef {Partial<typeof OPTIONS> & { method?: string, headers?: unknown, body?: unknown, signal?: AbortSignal | null }} RequestInit
 * @typedef {{ url: UrlParts, method: string, signal: AbortSignal | null, options: typeof OPTIONS }} State
 */

export const STATE = Symbol("state");

export class Request extends Message {
  /** @type {State} */
  [STATE];
  /** @type {AbortSignal | undefined} */
  #signal;

  /**
   * @param {unknown} input
   * @param {RequestInit | null} [init]
   */
  constructor(input, init) {
    const original = input instanceof Request ? input : undefined;
    const state = stateOf(original?.[STATE] ?? usualState(input), init ?? {});
    const inherited = (init?.body ?? null) === null ? original?.[BODY] : null;
    if ((inherited || (init?.body ?? null) !== null) && (state.method === "GET" || state.method === "HEAD")) {
      throw new TypeError(`a ${state.method} request cannot have a body`);
    }
    super(new Headers(init?.headers ?? original?.headers), init?.body);
    this[STATE] = state;
    if (inherited) this[BODY] = inherited.take();
  }

  get url() {
    return this[STATE].url.href;
  }

  get method() {
    return this[STATE].method;
  }

  get signal() {
    this.#signal ??= this[STATE].signal ?? AbortSignal.any([]);
    return this.#signal;
  }

  get destination() {
    return "";
  }

  clone() {
    const copy = new Request(this.url, { headers: this.headers });
    copy[STATE] = this[STATE];
    copy[BODY] = this[BODY]?.clone() ?? null;
    return copy;
  }
}
for (const name of OPTION_NAMES) {
  Object.defineProperty(Request.prototype, name, {
    configurable: true,
    /** @this {Request} */
    get() {
      return this[STATE].options[name];
    },
  });
}
defineInterface(Request, ["method", "url", "headers"]);

/**
 * @param {unknown} input
 * @returns {State}
 */
function usualState(input) {
  let url;
  try {
    url = parseUrl(input);
  } catch (cause) {
    throw new TypeError(`Failed to parse URL from ${input}`, { cause });
  }
  if (url.username || url.password) {
    throw new TypeError(`the URL for ${url.host} has a user name or a password; send them in an Authorization header`);
  }
  return { url, method: "GET", signal: null, options: OPTIONS };
}

/**
 * @param {State} inherited
 * @param {RequestInit} init
 * @returns {State}
 */
function stateOf({ url, method, signal, options }, init) {
  for (const name of OPTION_NAMES) if (init[name] !== undefined) options = { ...options, [name]: init[name] };
  if (!["follow", "manual", "error"].includes(options.redirect)) {
    throw new TypeError(`redirect must be "follow", "manual" or "error", and not ${options.redirect}`);
  }
  if (init.signal && typeof init.signal.addEventListener !== "function") {
    throw new TypeError("signal must be an AbortSignal");
  }
  return {
    url,
    method: init.method === undefined ? method : checkMethod(`${init.method}`),
    signal: init.signal === undefined ? signal : init.signal,
    options,
  };
}

/** @param {string} method */
function checkMethod(method) {
  const upper = method.toUpperCase();
  if (["GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS"].includes(upper)) return upper;
  if (TOKEN.test(method) && !["CONNECT", "TRACE", "TRACK"].includes(upper)) return method;
  throw new TypeError(`"${method}" is not a method that fetch can use`);
}
