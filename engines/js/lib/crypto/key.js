/** @import { Bytes } from "../bytes.js" */
/** @import { Handle } from "../native-types.js" */
import { defineInterface, ENGINES_OWN, refuseScripts } from "../web/interfaces.js";

/**
 * @typedef {{ name: string, hash?: { name: string }, namedCurve?: string, [detail: string]: unknown }} KeyAlgorithm
 * @typedef {{ type: "secret", secret: Bytes } | { type: "public" | "private", handle: Handle }} Material
 * @typedef {Material & { algorithm: KeyAlgorithm, extractable: boolean, usages: string[] }} KeyState
 */

/** @type {WeakMap<object, KeyState>} Out of the reach of reflection, so that a key cannot be logged by accident. */
const states = new WeakMap();

export class CryptoKey {
  /**
   * @param {unknown} token
   * @param {KeyState} state
   */
  constructor(token, state) {
    refuseScripts(token);
    states.set(this, state);
  }

  get type() {
    return stateOf(this).type;
  }

  get extractable() {
    return stateOf(this).extractable;
  }

  get algorithm() {
    return stateOf(this).algorithm;
  }

  get usages() {
    return [...stateOf(this).usages];
  }
}
defineInterface(CryptoKey, ["type", "extractable", "algorithm", "usages"]);

/** @param {CryptoKey} key */
export function stateOf(key) {
  const state = states.get(key);
  if (!state) throw new TypeError("the key must be a CryptoKey");
  return state;
}

/** @param {CryptoKey} key */
export function copyKey(key) {
  return new CryptoKey(ENGINES_OWN, stateOf(key));
}
