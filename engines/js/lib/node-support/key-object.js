// The keys of node:crypto. Only secret ones can be made; `crypto.subtle` has the others.

import { toBase64Url } from "../bytes.js";
import { defineInterface } from "../web/interfaces.js";
import { Buffer, bytesOf } from "./buffer.js";

export class KeyObject {
  #secret;

  /** @param {Uint8Array} secret */
  constructor(secret) {
    this.#secret = Buffer.from(secret);
  }

  get type() {
    return "secret";
  }

  get symmetricKeySize() {
    return this.#secret.length;
  }

  /** @param {{ format?: string }} [options] */
  export(options) {
    return options?.format === "jwk" ? { kty: "oct", k: toBase64Url(this.#secret) } : Buffer.from(this.#secret);
  }

  /** @param {KeyObject} other */
  equals(other) {
    return this.#secret.equals(other.#secret);
  }
}
defineInterface(KeyObject);

/**
 * @param {unknown} key
 * @param {string} [encoding]
 */
export function secretOf(key, encoding) {
  return bytesOf(key instanceof KeyObject ? key.export() : key, encoding);
}
