import nodes from "node:crypto";
import { promisify } from "node:util";
import { failures, hex, times, utf8 } from "../helpers.js";
import keys from "../keys.js";

const { subtle } = crypto;
const MESSAGE = utf8("message");
const HMAC = { name: "HMAC", hash: "SHA-256" };
const RSA = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };
const CURVES = ["P-256", "P-384", "P-521"];

const base64 = (text) => Buffer.from(text, "base64");
const ecdsa = (namedCurve) => ({ name: "ECDSA", namedCurve, hash: "SHA-256" });
const secret = (bytes, algorithm, ...usages) => subtle.importKey("raw", bytes, algorithm, false, usages);

function pair(kind, algorithm) {
  return Promise.all([
    subtle.importKey("pkcs8", base64(keys[kind].pkcs8), algorithm, true, ["sign"]),
    subtle.importKey("spki", base64(keys[kind].spki), algorithm, true, ["verify"]),
  ]);
}

async function signAndVerify(kind, algorithm) {
  const [privateKey, publicKey] = await pair(kind, algorithm);
  const signatures = [await subtle.sign(algorithm, privateKey, MESSAGE), base64(keys[kind].signature), utf8("short")];
  const checks = signatures.map((signature) => subtle.verify(algorithm, publicKey, signature, MESSAGE));
  return Promise.all([...checks, subtle.verify(algorithm, publicKey, signatures[0], utf8("forged"))]);
}

export default {
  digests: () =>
    Promise.all(
      ["SHA-1", "sha-256", "SHA-384", { name: "SHA-512" }].map(async (hash) => hex(await subtle.digest(hash, MESSAGE))),
    ),
  async HMAC() {
    const key = await secret(utf8("key"), HMAC, "sign", "verify");
    const signature = await subtle.sign("HMAC", key, MESSAGE);
    const checks = [MESSAGE, utf8("forged")].map((data) => subtle.verify("HMAC", key, signature, data));
    return [hex(signature), await Promise.all(checks), key.algorithm, key.type, key.usages, `${key}`];
  },
  async "RSA with PKCS #1"() {
    const [key] = await pair("RSA", RSA);
    return [hex(await subtle.sign(RSA, key, MESSAGE)), key.algorithm.modulusLength, await signAndVerify("RSA", RSA)];
  },
  "RSA with PSS": () => signAndVerify("RSA", { name: "RSA-PSS", hash: "SHA-256", saltLength: 32 }),
  ECDSA: () => Promise.all(CURVES.map((curve) => signAndVerify(curve, ecdsa(curve)))),
  async "keys pass through JWK unchanged"() {
    const results = [];
    for (const [kind, algorithm] of [["RSA", RSA], ...CURVES.map((curve) => [curve, ecdsa(curve)])]) {
      for (const key of await pair(kind, algorithm)) {
        const jwk = await subtle.exportKey("jwk", key);
        const copy = await subtle.importKey("jwk", jwk, algorithm, true, key.usages);
        results.push(jwk, hex(await subtle.exportKey(key.type === "public" ? "spki" : "pkcs8", copy)));
      }
    }
    return results;
  },
  async "keys are generated"() {
    const { privateKey, publicKey } = await subtle.generateKey(ecdsa("P-256"), false, ["sign", "verify"]);
    const signature = await subtle.sign(ecdsa(), privateKey, MESSAGE);
    const [raw, hmac] = [await subtle.exportKey("raw", publicKey), await subtle.generateKey(HMAC, true, ["sign"])];
    return [
      await subtle.verify(ecdsa(), publicKey, signature, MESSAGE),
      raw.byteLength,
      privateKey.usages,
      hmac.algorithm,
    ];
  },
  "AES-GCM": () =>
    Promise.all(
      [
        [16, 12],
        [24, 12],
        [32, 16],
      ].map(async ([keyBytes, ivBytes]) => {
        const key = await secret(new Uint8Array(keyBytes), "AES-GCM", "encrypt", "decrypt");
        const algorithm = { name: "AES-GCM", iv: new Uint8Array(ivBytes), additionalData: utf8("more") };
        const sealed = await subtle.encrypt(algorithm, key, MESSAGE);
        const forged = () => subtle.decrypt({ ...algorithm, additionalData: utf8("less") }, key, sealed);
        return [hex(sealed), hex(await subtle.decrypt(algorithm, key, sealed)), await failures(forged)];
      }),
    ),
  "keys are derived": () =>
    Promise.all(
      ["PBKDF2", "HKDF"].map(async (name) => {
        const base = await secret(utf8("password"), name, "deriveBits", "deriveKey");
        const algorithm = { name, hash: "SHA-256", salt: utf8("salt"), info: utf8("info"), iterations: 100 };
        const key = await subtle.deriveKey(algorithm, base, { name: "AES-GCM", length: 128 }, true, ["encrypt"]);
        return [hex(await subtle.deriveBits(algorithm, base, 320)), await subtle.exportKey("jwk", key)];
      }),
    ),
  async "misuse is refused"() {
    const key = await secret(utf8("key"), HMAC, "verify");
    return failures(
      () => subtle.digest("SHA-3", MESSAGE),
      () => subtle.digest("SHA-256", "text"),
      () => subtle.sign("HMAC", key, MESSAGE),
      () => secret(utf8("key"), HMAC, "encrypt"),
      () => secret(utf8("short"), "AES-GCM", "encrypt"),
      () => subtle.importKey("spki", base64(keys["P-384"].spki), ecdsa("P-256"), true, ["verify"]),
      () => subtle.importKey("jwk", { kty: "oct", k: "AA", alg: "HS512" }, HMAC, true, ["sign"]),
      () => crypto.getRandomValues(new Float32Array(1)),
      () => crypto.getRandomValues(new Uint8Array(65_537)),
    );
  },
  "random values have the right shape"() {
    const bytes = nodes.randomFillSync(Buffer.alloc(40), 4, 32);
    return [
      /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(crypto.randomUUID()),
      crypto.getRandomValues(new Uint32Array(8)).some(Boolean),
      [bytes.readUInt32BE(0), bytes.some(Boolean), bytes.readUInt32BE(36)],
      nodes
        .randomBytes(2 << 20)
        .subarray(-32)
        .some(Boolean),
      [...new Set(times(200, () => nodes.randomInt(-1, 2)))].sort(),
    ];
  },
  "node:crypto's hashes": () =>
    ["md5", "SHA1", "sha224", "RSA-SHA256", "sha-384", "sha512", "sha512-256"].map((hash) => [
      nodes.createHash(hash).update("é").update("ff", "hex").update(MESSAGE).digest("base64url"),
      nodes
        .createHmac(hash, nodes.createSecretKey("k".repeat(200), "utf8"))
        .update("é")
        .digest("hex"),
    ]),
  async "a hash is copied, and ends once"() {
    const hash = nodes.createHash("md5").update("a");
    return [hash.copy().update("b").digest("hex"), hash.digest(), await failures(() => hash.digest())];
  },
  "node:crypto's derived keys": async () => [
    hex(await promisify(nodes.pbkdf2)("password", "salt", 10, 40, "sha512")),
    hex(nodes.hkdfSync("sha256", "key", "salt", "info", 40)),
    hex(nodes.scryptSync("password", "salt", 40, { N: 64 })),
  ],
  "secrets are compared": async () => [
    ["ab", "ac"].map((text) => nodes.timingSafeEqual(utf8("ab"), utf8(text))),
    await failures(() => nodes.timingSafeEqual(utf8("a"), utf8("ab"))),
  ],
};
