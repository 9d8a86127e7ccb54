// The web's `crypto`.

import { viewOf } from "../bytes.js";
import { native } from "../native.js";
import { defineInterface, ENGINES_OWN, refuseScripts } from "../web/interfaces.js";
import { fail } from "./algorithms.js";
import { fillRandom, randomUUID } from "./random.js";
import { SubtleCrypto } from "./subtle.js";

const MOST_RANDOM_BYTES = 65_536;

export class Crypto {
  #subtle = new SubtleCrypto(ENGINES_OWN);

  /** @param {unknown} token */
  constructor(token) {
    refuseScripts(token);
  }

  get subtle() {
    return this.#subtle;
  }

  /** @param {ArrayBufferView} array */
  getRandomValues(array) {
    if (!/^(Big)?(Int|Uint)/.test(`${native.classOf(array)}`)) {
      fail("TypeMismatchError", "getRandomValues needs a typed array of integers");
    }
    if (array.byteLength > MOST_RANDOM_BYTES) {
      fail("QuotaExceededError", `getRandomValues fills ${MOST_RANDOM_BYTES} bytes at most`);
    }
    fillRandom(viewOf(array));
    return array;
  }

  randomUUID() {
    return randomUUID();
  }
}
defineInterface(Crypto);

export const crypto = new Crypto(ENGINES_OWN);
