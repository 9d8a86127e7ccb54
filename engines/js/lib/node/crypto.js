// Hashes, derived keys and random numbers. Ciphers and signatures are in `crypto.subtle`.

import { viewOf } from "../bytes.js";
import { crypto } from "../crypto/crypto.js";
import { digest, HASHES } from "../crypto/hashes.js";
import * as random from "../crypto/random.js";
import { native } from "../native.js";
import { asBuffer, bytesOf } from "../node-support/buffer.js";
import { withCallback } from "../node-support/callbacks.js";
import { checkInteger, coded } from "../node-support/errors.js";
import { encoded, Hash, Hmac, hashNamed } from "../node-support/hash.js";
import { KeyObject, secretOf } from "../node-support/key-object.js";

const RANDOM_INT_RANGE = 2 ** 48;
const SCRYPT_USUAL_MEMORY = 32 << 20;

/**
 * @param {unknown} password
 * @param {unknown} salt
 * @param {number} iterations
 * @param {number} length
 * @param {string} hash
 */
function pbkdf2Sync(password, salt, iterations, length, hash) {
  const sizes = /** @type {const} */ ([checkInteger(iterations, "iterations", 1), checkInteger(length, "keylen")]);
  return asBuffer(derived(native.pbkdf2(hashNamed(hash), secretOf(password), bytesOf(salt), ...sizes)));
}

/**
 * @param {string} hash
 * @param {unknown} key
 * @param {unknown} salt
 * @param {unknown} info
 * @param {number} length
 */
function hkdfSync(hash, key, salt, info, length) {
  checkInteger(length, "keylen");
  return derived(native.hkdf(hashNamed(hash), secretOf(key), bytesOf(salt), bytesOf(info), length)).buffer;
}

/**
 * @param {unknown} password
 * @param {unknown} salt
 * @param {number} length
 * @param {import("node:crypto").ScryptOptions} options
 */
function scryptSync(password, salt, length, options = {}) {
  const { cost = 16_384, blockSize = 8, parallelization = 1, maxmem = SCRYPT_USUAL_MEMORY } = options;
  const { N = cost, r = blockSize, p = parallelization } = options;
  if (N < 2 || !Number.isInteger(Math.log2(N)) || 128 * r * (N + p + 2) > maxmem) {
    throw coded(RangeError, "ERR_CRYPTO_INVALID_SCRYPT_PARAMS", "N must be a power of 2, and 128 * N * r under maxmem");
  }
  return asBuffer(
    derived(native.scrypt(secretOf(password), bytesOf(salt), Math.log2(N), r, p, checkInteger(length, "keylen"))),
  );
}

/** @param {import("../bytes.js").Bytes | undefined} key */
function derived(key) {
  if (!key) throw coded(RangeError, "ERR_CRYPTO_INVALID_KEYLEN", "no key of that length can be derived in that way");
  return key;
}

/** @param {number} size */
function randomBytes(size) {
  return asBuffer(random.randomBytes(checkInteger(size, "the size")));
}

/**
 * @param {ArrayBufferView | ArrayBuffer} array
 * @param {number} [size] Like the offset, it counts the array's elements.
 */
function randomFillSync(array, offset = 0, size) {
  const [bytes, width] = [viewOf(array), Reflect.get(array, "BYTES_PER_ELEMENT") ?? 1];
  const left = bytes.length / width - checkInteger(offset, "the offset", 0, bytes.length / width);
  random.fillRandom(bytes.subarray(offset * width, (offset + checkInteger(size ?? left, "the size", 0, left)) * width));
  return array;
}

/** @param {number[]} bounds The least, which may be left out, and one more than the greatest. */
function randomInt(...bounds) {
  const [least, end] = bounds[1] === undefined ? [0, bounds[0]] : bounds;
  checkInteger(least, "min", Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER);
  const range = checkInteger(end, "max", least + 1, least + RANDOM_INT_RANGE - 1) - least;
  for (;;) {
    const drawn = randomBytes(6).readUIntBE(0, 6);
    // Those above the last whole multiple of the range would favour its low end.
    if (drawn < RANDOM_INT_RANGE - (RANDOM_INT_RANGE % range)) return least + (drawn % range);
  }
}

/** @param {(...args: any[]) => unknown} work */
function withOptionalCallback(work) {
  const later = withCallback(work);
  return (/** @type {unknown[]} */ ...args) => (typeof args.at(-1) === "function" ? later(...args) : work(...args));
}

/**
 * @param {unknown} a
 * @param {unknown} b
 */
function timingSafeEqual(a, b) {
  const [left, right] = [viewOf(a), viewOf(b)];
  if (left.length === right.length) return native.areEqual(left, right);
  throw coded(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "the two must have the same number of bytes");
}

/** Libraries test for these before they use a secret key, so they must be there. */
const LACKING = `createCipheriv createDecipheriv createPrivateKey createPublicKey createSign createVerify
  generateKeyPair generateKeyPairSync sign verify`.split(/\s+/);

/** @param {string} name */
function lacking(name) {
  function refuse() {
    throw new Error(`the sandbox lacks ${name} from node:crypto; use crypto.subtle`);
  }
  return Object.assign(refuse, { isLacking: true });
}

export default {
  ...Object.fromEntries(LACKING.map((name) => [name, lacking(name)])),
  Hash,
  Hmac,
  KeyObject,
  createHash: (/** @type {string} */ hash) => new Hash(native.newHash(hashNamed(hash))),
  /** @type {(hash: string, key: unknown, options?: { encoding?: string }) => Hmac} */
  createHmac: (hash, key, options) => new Hmac(native.newHmac(hashNamed(hash), secretOf(key, options?.encoding))),
  /** @type {(key: unknown, encoding?: string) => KeyObject} */
  createSecretKey: (key, encoding) => new KeyObject(bytesOf(key, encoding)),
  getFips: () => 0,
  getHashes: () => [...HASHES],
  getRandomValues: crypto.getRandomValues,
  /** @type {(hash: string, data: unknown, encoding?: string) => unknown} */
  hash: (hash, data, encoding = "hex") => encoded(digest(hashNamed(hash), bytesOf(data)), encoding),
  hkdf: withCallback(hkdfSync),
  hkdfSync,
  pbkdf2: withCallback(pbkdf2Sync),
  pbkdf2Sync,
  pseudoRandomBytes: withOptionalCallback(randomBytes),
  randomBytes: withOptionalCallback(randomBytes),
  randomFill: withCallback(randomFillSync),
  randomFillSync,
  randomInt: withOptionalCallback(randomInt),
  randomUUID: random.randomUUID,
  scrypt: withCallback(scryptSync),
  scryptSync,
  subtle: crypto.subtle,
  timingSafeEqual,
  webcrypto: crypto,
};
