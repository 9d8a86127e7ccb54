import { CryptoKey } from "../../crypto/key.js";
import { native } from "../../native.js";
import { KeyObject } from "../../node-support/key-object.js";

/** @param {string[]} kinds */
function is(...kinds) {
  return (/** @type {unknown} */ value) => kinds.includes(`${native.classOf(value)}`);
}

/** @param {string[]} tags */
function isFunctionOf(...tags) {
  return (/** @type {any} */ value) => typeof value === "function" && tags.includes(value[Symbol.toStringTag]);
}

const TYPED_ARRAYS = "Int8 Uint8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float16 Float32 Float64 BigInt64 BigUint64"
  .split(" ")
  .map((element) => `${element}Array`);
const BOXES = ["BigInt", "Boolean", "Number", "String", "Symbol"];
const OTHERS = "ArrayBuffer DataView Date Map Promise Proxy RegExp Set SharedArrayBuffer WeakMap WeakSet".split(" ");

export default {
  ...Object.fromEntries([...TYPED_ARRAYS, ...OTHERS].map((kind) => [`is${kind}`, is(kind)])),
  ...Object.fromEntries(BOXES.map((kind) => [`is${kind}Object`, is(kind)])),
  isAnyArrayBuffer: is("ArrayBuffer", "SharedArrayBuffer"),
  isArgumentsObject: is("Arguments"),
  isArrayBufferView: ArrayBuffer.isView,
  isAsyncFunction: isFunctionOf("AsyncFunction", "AsyncGeneratorFunction"),
  isBoxedPrimitive: is(...BOXES),
  isCryptoKey: (/** @type {unknown} */ value) => value instanceof CryptoKey,
  isGeneratorFunction: isFunctionOf("GeneratorFunction", "AsyncGeneratorFunction"),
  isGeneratorObject: is("Generator", "AsyncGenerator"),
  isKeyObject: (/** @type {unknown} */ value) => value instanceof KeyObject,
  isMapIterator: is("Map Iterator"),
  isModuleNamespaceObject: (/** @type {any} */ value) => value?.[Symbol.toStringTag] === "Module",
  isNativeError: is("Error"),
  isSetIterator: is("Set Iterator"),
  isTypedArray: is(...TYPED_ARRAYS),
};
