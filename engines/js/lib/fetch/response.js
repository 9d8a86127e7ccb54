/** @import { Body } from "./body.js" */
import { defineInterface } from "../web/interfaces.js";
import { parseUrl } from "../web/url.js";
import { addField, Headers, IS_FROZEN } from "./headers.js";
import { BODY, Message } from "./message.js";
import { REDIRECTS, WITHOUT_BODY } from "./statuses.js";

/**
 * @typedef {{ status?: number, statusText?: string, headers?: unknown }} ResponseInit
 * @typedef {{ type: string, url: string, redirected: boolean, status: number, statusText: string }} State
 */

const STATE = Symbol("state");

export class Response extends Message {
  /** @type {State} */
  [STATE];

  /**
   * @param {unknown} body
   * @param {ResponseInit | null} [init]
   */
  constructor(body = null, init) {
    const { status: given = 200, statusText = "", headers } = init ?? {};
    const status = Math.trunc(given);
    if (!(status >= 200 && status <= 599)) throw new RangeError(`a status must be from 200 to 599, and not ${given}`);
    if (body !== null && WITHOUT_BODY.includes(status)) throw new TypeError(`a ${status} response cannot have a body`);
    super(new Headers(headers), body);
    this[STATE] = { type: "default", url: "", redirected: false, status, statusText: `${statusText}` };
  }

  /**
   * @param {unknown} value
   * @param {ResponseInit} [init]
   */
  static json(value, init) {
    const [text, headers] = [JSON.stringify(value), new Headers(init?.headers)];
    if (text === undefined) throw new TypeError("the value has no form in JSON");
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(text, { status: init?.status, statusText: init?.statusText, headers });
  }

  /** @param {unknown} url */
  static redirect(url, status = 302) {
    if (!REDIRECTS.includes(status)) throw new RangeError(`${status} is not the status of a redirect`);
    return received({ status }, [["location", parseUrl(url).href]], null);
  }

  static error() {
    return received({ type: "error", status: 0 }, [], null);
  }

  get type() {
    return this[STATE].type;
  }

  get url() {
    return this[STATE].url;
  }

  get redirected() {
    return this[STATE].redirected;
  }

  get status() {
    return this[STATE].status;
  }

  get statusText() {
    return this[STATE].statusText;
  }

  get ok() {
    return this[STATE].status >= 200 && this[STATE].status <= 299;
  }

  clone() {
    const copy = received(this[STATE], this.headers, this[BODY]?.clone() ?? null);
    copy.headers[IS_FROZEN] = this.headers[IS_FROZEN];
    return copy;
  }
}
defineInterface(Response, ["status", "statusText", "headers", "bodyUsed", "ok", "redirected", "type", "url"]);

/**
 * A response that no script has made, so that it needs no checks and its headers cannot be changed.
 * @param {Partial<State>} state
 * @param {Iterable<[string, string]>} fields
 * @param {Body | null} body
 */
export function received(state, fields, body) {
  const response = new Response();
  Object.assign(response[STATE], state);
  for (const [name, value] of fields) addField(response.headers, name, value);
  response.headers[IS_FROZEN] = true;
  response[BODY] = body;
  return response;
}
