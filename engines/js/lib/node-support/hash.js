// The hashes of node:crypto, which are also streams.

/** @import { Handle } from "../native-types.js" */
import { HASHES } from "../crypto/hashes.js";
import { native } from "../native.js";
import Stream from "../node/stream.js";
import { asBuffer, bytesOf } from "./buffer.js";
import { coded } from "./errors.js";

/**
 * The crate's name for a hash that has any of OpenSSL's.
 * @param {string} given
 */
export function hashNamed(given) {
  if (HASHES.includes(given)) return given;
  const name = `${given}`
    .toLowerCase()
    .replace(/^rsa-/, "")
    .replace(/^sha2?-/, "sha")
    .replace("/", "-");
  if (HASHES.includes(name)) return name;
  throw coded(
    TypeError,
    "ERR_CRYPTO_INVALID_DIGEST",
    `the sandbox lacks the hash ${given}; it has ${HASHES.join(", ")}`,
  );
}

/**
 * @param {Uint8Array} bytes
 * @param {string | undefined} encoding
 */
export function encoded(bytes, encoding) {
  const buffer = asBuffer(bytes);
  return encoding && encoding !== "buffer" ? buffer.toString(/** @type {BufferEncoding} */ (encoding)) : buffer;
}

export class Hash {
  /** @type {Handle | undefined} Until it has given its digest. */
  #hasher;

  /** @param {Handle | undefined} hasher */
  constructor(hasher) {
    this.#hasher = hasher;
  }

  /**
   * @param {unknown} data
   * @param {string} [encoding]
   */
  update(data, encoding) {
    native.hashAdd(this.#unfinished(), bytesOf(data, encoding));
    return this;
  }

  /** @param {string} [encoding] */
  digest(encoding) {
    const sum = native.hashSum(this.#unfinished());
    this.#hasher = undefined;
    return encoded(sum, encoding);
  }

  copy() {
    return new Hash(native.hashCopy(this.#unfinished()));
  }

  /**
   * @param {unknown} chunk
   * @param {string} encoding
   * @param {() => void} done
   */
  _transform(chunk, encoding, done) {
    this.update(chunk, encoding);
    done();
  }

  /** @param {(error: null, last: unknown) => void} done */
  _flush(done) {
    done(null, asBuffer(native.hashSum(this.#unfinished())));
  }

  #unfinished() {
    if (!this.#hasher) throw coded(Error, "ERR_CRYPTO_HASH_FINALIZED", "the hash has already given its digest");
    return this.#hasher;
  }
}

export class Hmac extends Hash {}

// A stream's state costs more than most hashes do, so it is made only when something first looks for it.
Object.setPrototypeOf(Hash.prototype, Stream.Transform.prototype);
for (const state of ["_readableState", "_writableState"]) {
  Object.defineProperty(Hash.prototype, state, {
    get() {
      Reflect.apply(Stream.Transform, this, []);
      return this[state];
    },
    set(value) {
      Object.defineProperty(this, state, { value, writable: true, enumerable: true, configurable: true });
    },
  });
}
