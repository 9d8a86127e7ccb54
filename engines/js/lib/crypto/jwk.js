// JSON Web Keys.

/** @import { Algorithm } from "./algorithms.js" */
/** @import { KeyAlgorithm, KeyState, Material } from "./key.js" */
import { concat, fromBase64, toBase64Url } from "../bytes.js";
import { native } from "../native.js";
import { fail, hasKeyPairs, kindOf } from "./algorithms.js";

/** @typedef {Record<string, any>} Jwk */

const RSA_NUMBERS = ["n", "e", "d", "p", "q", "dp", "dq", "qi"];
const UNCOMPRESSED_POINT = Uint8Array.of(4);

/**
 * @param {Jwk} jwk
 * @param {Algorithm} algorithm
 * @returns {Material}
 */
export function fromJwk(jwk, algorithm) {
  const type = keyTypeOf(algorithm);
  if (jwk.kty !== type) fail("DataError", `the JWK's kty must be ${type}`);
  const number = (/** @type {string} */ name) =>
    typeof jwk[name] === "string" ? fromBase64(jwk[name]) : fail("DataError", `the JWK has no ${name}`);
  if (type === "oct") return { type: "secret", secret: number("k") };

  const [kind, isPrivate] = [kindOf(algorithm), jwk.d !== undefined];
  if (type === "EC" && jwk.crv !== kind) fail("DataError", `the JWK's crv must be ${kind}`);
  const numbers =
    type === "RSA"
      ? RSA_NUMBERS.slice(0, isPrivate ? 5 : 2).map(number)
      : [concat([UNCOMPRESSED_POINT, number("x"), number("y")]), ...(isPrivate ? [number("d")] : [])];
  const handle = native.keyFromNumbers(kind, numbers) ?? fail("DataError", `the JWK is not a valid ${kind} key`);
  return { type: isPrivate ? "private" : "public", handle };
}

/**
 * A JWK may say what it is for.
 * @param {Jwk} jwk
 * @param {KeyState} key
 */
export function checkPurpose(jwk, { algorithm, extractable, usages }) {
  const [alg, use] = [algOf(algorithm), algorithm.name === "AES-GCM" ? "enc" : "sig"];
  if ((jwk.alg ?? alg) !== alg) fail("DataError", `the JWK's alg must be ${alg}`);
  if ((jwk.use ?? use) !== use) fail("DataError", `the JWK's use must be ${use}`);
  if (jwk.ext === false && extractable) fail("DataError", "the JWK may not be made extractable");
  if (jwk.key_ops && !usages.every((usage) => jwk.key_ops.includes(usage))) {
    fail("DataError", "the JWK's key_ops lacks one of the usages");
  }
}

/**
 * @param {KeyState} key
 * @returns {Jwk}
 */
export function toJwk(key) {
  const { algorithm, usages, extractable } = key;
  const common = { key_ops: [...usages], ext: extractable, kty: keyTypeOf(algorithm) };
  if (key.type === "secret") return { ...common, alg: algOf(algorithm), k: toBase64Url(key.secret) };
  const numbers = native.keyNumbers(key.handle);
  if (common.kty === "RSA") {
    const named = numbers.map((number, n) => [RSA_NUMBERS[n], toBase64Url(number)]);
    return { ...common, alg: algOf(algorithm), ...Object.fromEntries(named) };
  }
  const [[point, d], middle] = [numbers, (numbers[0].length + 1) / 2];
  const [x, y] = [point.subarray(1, middle), point.subarray(middle)].map(toBase64Url);
  return { ...common, crv: algorithm.namedCurve, x, y, ...(d && { d: toBase64Url(d) }) };
}

/** @param {{ name: string }} algorithm */
function keyTypeOf(algorithm) {
  if (!hasKeyPairs(algorithm)) return "oct";
  return algorithm.name === "ECDSA" ? "EC" : "RSA";
}

/** @param {KeyAlgorithm} algorithm */
function algOf({ name, hash, length, namedCurve }) {
  if (name === "AES-GCM") return `A${length}GCM`;
  if (name === "ECDSA") return `ES${namedCurve === "P-521" ? 512 : namedCurve?.slice(2)}`;
  return `${name === "HMAC" ? "HS" : name === "RSA-PSS" ? "PS" : "RS"}${hash?.name.slice(4)}`;
}
