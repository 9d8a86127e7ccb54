import { StringDecoder } from "string_decoder/";
import { Buffer } from "../node-support/buffer.js";

const { write } = StringDecoder.prototype;

// The package would turn any other array into a list of numbers.
StringDecoder.prototype.write = function (/** @type {any} */ data) {
  if (typeof data === "string") return data;
  return write.call(this, Buffer.isBuffer(data) ? data : Buffer.from(data.buffer, data.byteOffset, data.byteLength));
};

export default { StringDecoder };
