import { concat, fromUtf8, isBinary, toUtf8, viewOf } from "../bytes.js";
import { defineInterface, wellFormed } from "./interfaces.js";
import { sourceOfBytes, streamOfSource } from "./streams.js";

/** They never change, so they may be shared. */
export const BYTES = Symbol("bytes");

export class Blob {
  #bytes;
  #type;

  /**
   * @param {Iterable<unknown>} parts
   * @param {{ type?: string }} [options]
   */
  constructor(parts = [], options) {
    if (typeof parts !== "object") throw new TypeError("the parts of a Blob must be in a list");
    const chunks = [...parts].map((part) => {
      if (part instanceof Blob) return part.#bytes;
      return isBinary(part) ? viewOf(part) : toUtf8(`${part}`);
    });
    const type = `${options?.type ?? ""}`;
    this.#bytes = concat(chunks);
    this.#type = /^[ -~]*$/.test(type) ? type.toLowerCase() : "";
  }

  get [BYTES]() {
    return this.#bytes;
  }

  get size() {
    return this.#bytes.length;
  }

  get type() {
    return this.#type;
  }

  /**
   * @param {number} [start]
   * @param {number} [end]
   * @param {string} [type]
   */
  slice(start, end, type) {
    return new Blob([this.#bytes.subarray(start, end)], { type });
  }

  async text() {
    return fromUtf8(this.#bytes);
  }

  async bytes() {
    return this.#bytes.slice();
  }

  async arrayBuffer() {
    return this.#bytes.slice().buffer;
  }

  stream() {
    return streamOfSource(sourceOfBytes(this.#bytes));
  }
}
defineInterface(Blob, ["size", "type"]);

export class File extends Blob {
  #name;
  #lastModified;

  /**
   * @param {Iterable<unknown>} parts
   * @param {string} name
   * @param {{ type?: string, lastModified?: number }} [options]
   */
  constructor(parts, name, options) {
    if (name === undefined) throw new TypeError("a File needs a name");
    super(parts, options);
    this.#name = wellFormed(name);
    this.#lastModified = Math.trunc(Number(options?.lastModified ?? Date.now())) || 0;
  }

  get name() {
    return this.#name;
  }

  get lastModified() {
    return this.#lastModified;
  }
}
defineInterface(File, ["size", "type", "name", "lastModified"]);
