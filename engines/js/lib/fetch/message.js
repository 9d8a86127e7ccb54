// What requests and responses share: headers, and a body with the ways to read it.

import { fromUtf8, NO_BYTES } from "../bytes.js";
import { Blob } from "../web/blob.js";
import { enumerateMembers } from "../web/interfaces.js";
import { Body } from "./body.js";
import { addField, fieldOf } from "./headers.js";
import { decodeForm } from "./multipart.js";

export const BODY = Symbol("body");

export class Message {
  #headers;
  /** @type {Body | null} */
  [BODY] = null;

  /**
   * @param {import("./headers.js").Headers} headers
   * @param {unknown} content
   */
  constructor(headers, content) {
    this.#headers = headers;
    if (content === undefined || content === null) return;
    const [body, type] = Body.from(content);
    this[BODY] = body;
    if (type && fieldOf(headers, "content-type") === undefined) addField(headers, "content-type", type);
  }

  get headers() {
    return this.#headers;
  }

  get body() {
    return this[BODY]?.stream ?? null;
  }

  get bodyUsed() {
    return this[BODY]?.isUsed ?? false;
  }

  async text() {
    return fromUtf8(await this.#read());
  }

  async json() {
    return JSON.parse(fromUtf8(await this.#read()));
  }

  async bytes() {
    return new Uint8Array(await this.#read());
  }

  async arrayBuffer() {
    return new Uint8Array(await this.#read()).buffer;
  }

  async blob() {
    return new Blob([await this.#read()], { type: this.#type().replace(/\s*;\s*/g, ";") });
  }

  async formData() {
    return decodeForm(await this.#read(), this.#type());
  }

  #read() {
    return this[BODY]?.readAll() ?? NO_BYTES;
  }

  #type() {
    return fieldOf(this.#headers, "content-type") ?? "";
  }
}
enumerateMembers(Message.prototype);
