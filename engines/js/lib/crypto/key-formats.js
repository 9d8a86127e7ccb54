// Makes, imports and exports keys.

/** @import { Algorithm } from "./algorithms.js" */
/** @import { KeyAlgorithm, KeyState, Material } from "./key.js" */
import { NO_BYTES, viewOf } from "../bytes.js";
import { native } from "../native.js";
import { ENGINES_OWN } from "../web/interfaces.js";
import { fail, hashOf, hasKeyPairs, kindOf, USAGES } from "./algorithms.js";
import { checkPurpose, fromJwk, toJwk } from "./jwk.js";
import { CryptoKey, stateOf } from "./key.js";
import { randomBytes, refuseRandomAtTopLevel } from "./random.js";

const AES_BITS = [128, 192, 256];

/**
 * @param {string} format
 * @param {any} data
 * @param {Algorithm} algorithm
 * @param {boolean} extractable
 * @param {Iterable<string>} usages
 */
export function importKey(format, data, algorithm, extractable, usages) {
  const material = format === "jwk" ? fromJwk(data, algorithm) : fromBytes(format, viewOf(data, "the key"), algorithm);
  const key = newKey(material, algorithm, extractable, usages);
  if (format === "jwk") checkPurpose(data, stateOf(key));
  return key;
}

/**
 * @param {string} format
 * @param {KeyState} key
 */
export function exportKey(format, key) {
  if (!key.extractable) fail("InvalidAccessError", "the key is not extractable");
  if (format === "jwk") return toJwk(key);
  let bytes;
  if (key.type === "secret") bytes = format === "raw" ? key.secret.slice() : undefined;
  else if (format === (key.type === "public" ? "spki" : "pkcs8")) bytes = native.keyDer(key.handle);
  else if (format === "raw" && key.type === "public" && key.algorithm.namedCurve)
    [bytes] = native.keyNumbers(key.handle);
  return bytes?.buffer ?? fail("InvalidAccessError", `a ${key.type} ${key.algorithm.name} key has no ${format} form`);
}

/**
 * @param {Algorithm} algorithm
 * @param {boolean} extractable
 * @param {string[]} usages
 */
export function generateKey(algorithm, extractable, usages) {
  if (!hasKeyPairs(algorithm)) {
    return importKey("raw", randomBytes(secretBitsOf(algorithm) / 8), algorithm, extractable, usages);
  }
  refuseRandomAtTopLevel();
  const kind = kindOf(algorithm);
  const [bits, exponent] = kind === "RSA" ? [algorithm.modulusLength, viewOf(algorithm.publicExponent)] : [0, NO_BYTES];
  const handle = native.generateKey(kind, bits, exponent) ?? fail("OperationError", "no such key can be made");
  const numbers = native.keyNumbers(handle).slice(0, kind === "RSA" ? 2 : 1);
  const publicHalf = native.keyFromNumbers(kind, numbers) ?? fail("OperationError", "the key is too large");
  const [forPublic, forPrivate] = [true, false].map((wanted) => usages.filter((use) => (use === "verify") === wanted));
  return {
    publicKey: newKey({ type: "public", handle: publicHalf }, algorithm, true, forPublic),
    privateKey: newKey({ type: "private", handle }, algorithm, extractable, forPrivate),
  };
}

/**
 * How long a new key must be.
 * @param {Algorithm} algorithm
 * @returns {number}
 */
export function secretBitsOf({ name, hash, length }) {
  if (name === "AES-GCM") return AES_BITS.includes(length) ? length : fail("OperationError", aesLengths());
  if (name !== "HMAC") fail("NotSupportedError", `a key for ${name} can only be imported`);
  const bits = length ?? (["SHA-1", "SHA-256"].includes(hashOf(hash).name) ? 512 : 1024);
  return bits > 0 && bits % 8 === 0 ? bits : fail("OperationError", "the key's length must be a multiple of 8");
}

/**
 * @param {string} format
 * @param {import("../bytes.js").Bytes} bytes
 * @param {Algorithm} algorithm
 * @returns {Material}
 */
function fromBytes(format, bytes, algorithm) {
  const refuse = () => fail("NotSupportedError", `a key for ${algorithm.name} cannot be imported as ${format}`);
  if (!hasKeyPairs(algorithm)) return format === "raw" ? { type: "secret", secret: bytes.slice() } : refuse();
  const kind = kindOf(algorithm);
  let handle;
  if (format === "pkcs8") handle = native.keyFromPkcs8(kind, bytes);
  else if (format === "spki") handle = native.keyFromSpki(kind, bytes);
  else handle = format === "raw" && kind !== "RSA" ? native.keyFromNumbers(kind, [bytes]) : refuse();
  handle ??= fail("DataError", `the data is not a valid ${kind} key in the format ${format}`);
  return { type: format === "pkcs8" ? "private" : "public", handle };
}

/**
 * @param {Material} material
 * @param {Algorithm} algorithm
 * @param {boolean} extractable
 * @param {Iterable<string>} wanted
 */
function newKey(material, algorithm, extractable, wanted) {
  const [{ type }, { name }, usages] = [material, algorithm, [...new Set(wanted)]];
  const allowed = { secret: USAGES[name], public: ["verify"], private: ["sign"] }[type];
  if (!usages.every((usage) => allowed.includes(usage)) || (usages.length === 0 && type !== "public")) {
    fail("SyntaxError", `the usages of a ${type} ${name} key must be among ${allowed.join(", ")}`);
  }
  if (extractable && allowed.includes("deriveBits")) fail("SyntaxError", `a ${name} key cannot be extractable`);
  const described = Object.freeze(describeKey(material, algorithm));
  return new CryptoKey(ENGINES_OWN, { ...material, algorithm: described, extractable: !!extractable, usages });
}

/**
 * @param {Material} material
 * @param {Algorithm} algorithm
 * @returns {KeyAlgorithm}
 */
function describeKey(material, algorithm) {
  const { name } = algorithm;
  if (material.type === "secret") {
    const length = material.secret.length * 8;
    if (name === "AES-GCM") return AES_BITS.includes(length) ? { name, length } : fail("DataError", aesLengths());
    if (name !== "HMAC") return { name };
    if (length === 0 || (algorithm.length ?? length) !== length)
      fail("DataError", "the key is empty, or not of its length");
    return { name, hash: hashOf(algorithm.hash), length };
  }
  if (name === "ECDSA") return { name, namedCurve: kindOf(algorithm) };
  const [modulus, publicExponent] = native.keyNumbers(material.handle);
  const modulusLength = (modulus.length - 1) * 8 + (32 - Math.clz32(modulus[0]));
  return { name, modulusLength, publicExponent, hash: hashOf(algorithm.hash) };
}

function aesLengths() {
  return `a key for AES must have one of these numbers of bits: ${AES_BITS.join(", ")}`;
}
