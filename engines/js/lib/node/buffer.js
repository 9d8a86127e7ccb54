import portable from "buffer/";
import { viewOf } from "../bytes.js";
import { native } from "../native.js";
import { Buffer } from "../node-support/buffer.js";
import { Blob, File } from "../web/blob.js";

const { INSPECT_MAX_BYTES, kMaxLength, SlowBuffer } = /** @type {Record<string, unknown>} */ (portable);
/** QuickJS's limit. */
const kStringMaxLength = 2 ** 30 - 1;

export default {
  Blob,
  Buffer,
  File,
  INSPECT_MAX_BYTES,
  SlowBuffer,
  atob,
  btoa,
  constants: { MAX_LENGTH: kMaxLength, MAX_STRING_LENGTH: kStringMaxLength },
  isAscii: (/** @type {unknown} */ data) => viewOf(data).every((byte) => byte < 0x80),
  isUtf8: (/** @type {unknown} */ data) =>
    native.decode(native.newDecoder("utf-8", true), viewOf(data), true, true) !== undefined,
  kMaxLength,
  kStringMaxLength,
};
