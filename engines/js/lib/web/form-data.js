import { Blob, File } from "./blob.js";
import { defineInterface, wellFormed } from "./interfaces.js";
import { LIST, Pairs, withOnly } from "./pairs.js";

/** @extends {Pairs<string | File>} */
export class FormData extends Pairs {
  /**
   * @param {string} name
   * @param {unknown} value
   * @param {string} [filename]
   */
  append(name, value, filename) {
    this[LIST].push([wellFormed(name), fieldOf(value, filename)]);
  }

  /**
   * @param {string} name
   * @param {unknown} value
   * @param {string} [filename]
   */
  set(name, value, filename) {
    this[LIST] = withOnly(this[LIST], [wellFormed(name), fieldOf(value, filename)]);
  }

  /** @param {string} name */
  has(name) {
    return this.get(name) !== null;
  }

  /** @param {string} name */
  delete(name) {
    this[LIST] = this[LIST].filter(([other]) => other !== wellFormed(name));
  }
}
defineInterface(FormData, (form) => [...form]);

/**
 * @param {unknown} value
 * @param {string | undefined} filename
 */
function fieldOf(value, filename) {
  if (!(value instanceof Blob)) {
    if (filename !== undefined) throw new TypeError("a field with a file name must be a Blob");
    return wellFormed(value);
  }
  if (value instanceof File && filename === undefined) return value;
  const lastModified = value instanceof File ? value.lastModified : undefined;
  return new File([value], filename ?? "blob", { type: value.type, lastModified });
}
