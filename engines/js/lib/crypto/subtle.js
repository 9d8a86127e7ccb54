/** @import { Algorithm } from "./algorithms.js" */
/** @import { CryptoKey, KeyState } from "./key.js" */
import { fromUtf8, NO_BYTES, toUtf8, viewOf } from "../bytes.js";
import { native } from "../native.js";
import { defineInterface, refuseScripts } from "../web/interfaces.js";
import { algorithmOf, fail, nativeHashOf } from "./algorithms.js";
import { digest, hmac } from "./hashes.js";
import { stateOf } from "./key.js";
import { exportKey, generateKey, importKey, secretBitsOf } from "./key-formats.js";

export class SubtleCrypto {
  /** @param {unknown} token */
  constructor(token) {
    refuseScripts(token);
  }

  /**
   * @param {unknown} hash
   * @param {unknown} data
   */
  async digest(hash, data) {
    return digest(nativeHashOf(hash, true), viewOf(data)).buffer;
  }

  /**
   * @param {unknown} algorithm
   * @param {boolean} extractable
   * @param {Iterable<string>} usages
   */
  async generateKey(algorithm, extractable, usages) {
    return generateKey(algorithmOf(algorithm), extractable, [...usages]);
  }

  /**
   * @param {string} format
   * @param {unknown} data
   * @param {unknown} algorithm
   * @param {boolean} extractable
   * @param {Iterable<string>} usages
   */
  async importKey(format, data, algorithm, extractable, usages) {
    return importKey(format, data, algorithmOf(algorithm), extractable, usages);
  }

  /**
   * @param {string} format
   * @param {CryptoKey} key
   */
  async exportKey(format, key) {
    return exportKey(format, stateOf(key));
  }

  /**
   * @param {unknown} given
   * @param {CryptoKey} cryptoKey
   * @param {unknown} data
   */
  async sign(given, cryptoKey, data) {
    const [algorithm, key] = prepare(given, cryptoKey, "sign");
    const [hash, saltLength] = schemeOf(algorithm, key);
    if (key.type === "secret") return hmac(hash, key.secret, viewOf(data)).buffer;
    const signature = native.sign(key.handle, hash, digest(hash, viewOf(data)), saltLength);
    return signature?.buffer ?? fail("OperationError", "the key is too short for that hash and salt");
  }

  /**
   * @param {unknown} given
   * @param {CryptoKey} cryptoKey
   * @param {unknown} signature
   * @param {unknown} data
   */
  async verify(given, cryptoKey, signature, data) {
    const [algorithm, key] = prepare(given, cryptoKey, "verify");
    const [[hash, saltLength], claimed] = [schemeOf(algorithm, key), viewOf(signature, "the signature")];
    if (key.type === "secret") return native.areEqual(hmac(hash, key.secret, viewOf(data)), claimed);
    return native.verify(key.handle, hash, digest(hash, viewOf(data)), saltLength, claimed);
  }

  /**
   * @param {unknown} algorithm
   * @param {CryptoKey} key
   * @param {unknown} data
   */
  async encrypt(algorithm, key, data) {
    return cipher(true, ...prepare(algorithm, key, "encrypt"), data).buffer;
  }

  /**
   * @param {unknown} algorithm
   * @param {CryptoKey} key
   * @param {unknown} data
   */
  async decrypt(algorithm, key, data) {
    return cipher(false, ...prepare(algorithm, key, "decrypt"), data).buffer;
  }

  /**
   * @param {string} format
   * @param {CryptoKey} key
   * @param {CryptoKey} wrapper
   * @param {unknown} algorithm
   */
  async wrapKey(format, key, wrapper, algorithm) {
    const exported = exportKey(format, stateOf(key));
    const data = format === "jwk" ? toUtf8(JSON.stringify(exported)) : exported;
    return cipher(true, ...prepare(algorithm, wrapper, "wrapKey"), data).buffer;
  }

  /**
   * @param {string} format
   * @param {unknown} wrapped
   * @param {CryptoKey} wrapper
   * @param {unknown} algorithm
   * @param {unknown} keyAlgorithm
   * @param {boolean} extractable
   * @param {Iterable<string>} usages
   */
  async unwrapKey(format, wrapped, wrapper, algorithm, keyAlgorithm, extractable, usages) {
    const bytes = cipher(false, ...prepare(algorithm, wrapper, "unwrapKey"), wrapped);
    const data = format === "jwk" ? JSON.parse(fromUtf8(bytes)) : bytes;
    return importKey(format, data, algorithmOf(keyAlgorithm), extractable, usages);
  }

  /**
   * @param {unknown} algorithm
   * @param {CryptoKey} key
   * @param {number} bits
   */
  async deriveBits(algorithm, key, bits) {
    return derive(...prepare(algorithm, key, "deriveBits"), bits).buffer;
  }

  /**
   * @param {unknown} algorithm
   * @param {CryptoKey} key
   * @param {unknown} keyAlgorithm
   * @param {boolean} extractable
   * @param {Iterable<string>} usages
   */
  async deriveKey(algorithm, key, keyAlgorithm, extractable, usages) {
    const wanted = algorithmOf(keyAlgorithm);
    const secret = derive(...prepare(algorithm, key, "deriveKey"), secretBitsOf(wanted));
    return importKey("raw", secret, wanted, extractable, usages);
  }
}
defineInterface(SubtleCrypto);

/**
 * @param {unknown} given
 * @param {CryptoKey} cryptoKey
 * @param {string} usage
 * @returns {[Algorithm, KeyState]}
 */
function prepare(given, cryptoKey, usage) {
  const [algorithm, key] = [algorithmOf(given), stateOf(cryptoKey)];
  if (key.algorithm.name !== algorithm.name) fail("InvalidAccessError", `the key is for ${key.algorithm.name}`);
  if (!key.usages.includes(usage)) fail("InvalidAccessError", `the key's usages do not include ${usage}`);
  return [algorithm, key];
}

/**
 * @param {Algorithm} algorithm
 * @param {KeyState} key
 * @returns {[hash: string, saltLength?: number]}
 */
function schemeOf({ name, hash, saltLength }, key) {
  if (name === "RSA-PSS" && !(saltLength >= 0)) throw new TypeError("RSA-PSS needs a saltLength");
  return [nativeHashOf(key.algorithm.hash ?? hash), name === "RSA-PSS" ? saltLength : undefined];
}

/** @param {KeyState} key */
function secretOf(key) {
  return key.type === "secret" ? key.secret : fail("InvalidAccessError", "the key is not a secret");
}

/**
 * @param {boolean} encrypts
 * @param {Algorithm} algorithm
 * @param {KeyState} key
 * @param {unknown} data
 */
function cipher(encrypts, { iv, additionalData = NO_BYTES, tagLength = 128 }, key, data) {
  const nonce = viewOf(iv, "iv");
  if (tagLength !== 128 || (nonce.length !== 12 && nonce.length !== 16)) {
    fail("NotSupportedError", "the sandbox's AES-GCM needs an iv of 12 or 16 bytes, and a tagLength of 128");
  }
  const output = native.aesGcm(encrypts, secretOf(key), nonce, viewOf(data), viewOf(additionalData, "additionalData"));
  return output ?? fail("OperationError", "the data was not encrypted with this key, iv and additionalData");
}

/**
 * @param {Algorithm} algorithm
 * @param {KeyState} key
 * @param {number} bits
 */
function derive({ name, hash, salt, info, iterations }, key, bits) {
  if (typeof bits !== "number" || bits % 8 !== 0) fail("OperationError", "the length must be a multiple of 8");
  if (name === "PBKDF2" && !(iterations >= 1)) fail("OperationError", "iterations must be 1 or more");
  const start = /** @type {const} */ ([nativeHashOf(hash), secretOf(key), viewOf(salt, "salt")]);
  const derived =
    name === "PBKDF2"
      ? native.pbkdf2(...start, iterations, bits / 8)
      : native.hkdf(...start, viewOf(info, "info"), bits / 8);
  return derived ?? fail("OperationError", "the length is too great for that hash");
}
