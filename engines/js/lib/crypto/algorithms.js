// The algorithms that `crypto.subtle` has, and how a script names them.

/** @typedef {{ name: string, [parameter: string]: any }} Algorithm */

const SIGNING = ["sign", "verify"];
const DERIVING = ["deriveKey", "deriveBits"];

/** @type {Record<string, string[]>} What the keys of each may be used for. */
export const USAGES = {
  HMAC: SIGNING,
  "RSASSA-PKCS1-v1_5": SIGNING,
  "RSA-PSS": SIGNING,
  ECDSA: SIGNING,
  "AES-GCM": ["encrypt", "decrypt", "wrapKey", "unwrapKey"],
  PBKDF2: DERIVING,
  HKDF: DERIVING,
};
const HASHES = ["SHA-1", "SHA-256", "SHA-384", "SHA-512"];
const CURVES = ["P-256", "P-384", "P-521"];

/**
 * @param {any} given A name, or an object that has one.
 * @returns {Algorithm}
 */
export function algorithmOf(given) {
  return { ...(typeof given === "object" && given), name: choose(given, Object.keys(USAGES), "algorithm") };
}

/** @param {unknown} given */
export function hashOf(given) {
  return { name: choose(given, HASHES, "hash") };
}

/**
 * The crate's name for it. MD5 is not in the standard, but the servers that have the web's `crypto` often add it.
 * @param {unknown} given
 */
export function nativeHashOf(given, alsoMd5 = false) {
  return choose(given, alsoMd5 ? [...HASHES, "MD5"] : HASHES, "hash")
    .replace("-", "")
    .toLowerCase();
}

/** @param {Algorithm} algorithm */
export function kindOf({ name, namedCurve }) {
  return name === "ECDSA" ? choose(namedCurve, CURVES, "curve") : "RSA";
}

/** @param {{ name: string }} algorithm */
export function hasKeyPairs({ name }) {
  return name === "ECDSA" || name.startsWith("RSA");
}

/**
 * @param {any} given
 * @param {string[]} names
 * @param {string} what
 */
function choose(given, names, what) {
  const wanted = typeof given === "object" ? given?.name : given;
  if (wanted === undefined) throw new TypeError(`the ${what} must be named`);
  const name = names.find((name) => name.toUpperCase() === `${wanted}`.toUpperCase());
  return name ?? fail("NotSupportedError", `the sandbox lacks the ${what} ${wanted}; it has ${names.join(", ")}`);
}

/**
 * @param {string} name
 * @param {string} message
 * @returns {never}
 */
export function fail(name, message) {
  throw new DOMException(message, name);
}
