import { concat, fromUtf8 } from "../../bytes.js";
import { asBuffer, bytesOf } from "../../node-support/buffer.js";
import { Blob } from "../../web/blob.js";

/** @typedef {AsyncIterable<unknown>} Stream */

/** @param {Stream} stream */
async function bytes(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(bytesOf(chunk));
  return concat(chunks);
}

export default {
  arrayBuffer: async (/** @type {Stream} */ stream) => (await bytes(stream)).buffer,
  blob: async (/** @type {Stream} */ stream) => new Blob([await bytes(stream)]),
  buffer: async (/** @type {Stream} */ stream) => asBuffer(await bytes(stream)),
  json: async (/** @type {Stream} */ stream) => JSON.parse(fromUtf8(await bytes(stream))),
  text: async (/** @type {Stream} */ stream) => fromUtf8(await bytes(stream)),
};
