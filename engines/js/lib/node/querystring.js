import { percentDecodeText } from "../bytes.js";

/** @param {unknown} value */
function textOf(value) {
  const isPlain = ["string", "bigint", "boolean"].includes(typeof value) || Number.isFinite(value);
  return isPlain ? `${value}` : "";
}

/**
 * @param {unknown} fields
 * @param {string | null} [separator]
 * @param {string | null} [equals]
 * @param {{ encodeURIComponent?: (text: string) => string }} [options]
 */
function stringify(fields, separator, equals, options) {
  if (typeof fields !== "object" || fields === null) return "";
  const encode = options?.encodeURIComponent ?? encodeURIComponent;
  const pairs = Object.entries(fields).flatMap(([name, values]) =>
    [values].flat().map((value) => `${encode(name)}${equals || "="}${encode(textOf(value))}`),
  );
  return pairs.join(separator || "&");
}

/**
 * @param {unknown} query
 * @param {string | null} [separator]
 * @param {string | null} [equals]
 * @param {{ maxKeys?: number, decodeURIComponent?: (text: string) => string }} [options]
 */
function parse(query, separator, equals, options) {
  /** @type {Record<string, string | string[]>} */
  const fields = Object.create(null);
  if (typeof query !== "string") return fields;
  const { maxKeys = 1000, decodeURIComponent: decode = percentDecodeText } = options ?? {};
  for (const pair of query.split(separator || "&", maxKeys > 0 && maxKeys < Infinity ? maxKeys : undefined)) {
    if (!pair) continue;
    const [first, ...rest] = pair.split(equals || "=");
    const [name, value] = [first, rest.join(equals || "=")].map((text) => decode(text.replaceAll("+", "%20")));
    const earlier = fields[name];
    if (Array.isArray(earlier)) earlier.push(value);
    else fields[name] = earlier === undefined ? value : [earlier, value];
  }
  return fields;
}

export default {
  decode: parse,
  encode: stringify,
  escape: encodeURIComponent,
  parse,
  stringify,
  unescape: percentDecodeText,
};
