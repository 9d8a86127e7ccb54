// Forms, as the bodies of requests and responses.

import { concat, fromUtf8, toUtf8 } from "../bytes.js";
import { native } from "../native.js";
import { BYTES, File } from "../web/blob.js";
import { FormData } from "../web/form-data.js";
import { parseQuery } from "../web/url-search-params.js";

/** @param {FormData} form */
export function encodeForm(form) {
  const noise = new Uint8Array(16);
  native.fillRandom(noise);
  const boundary = `----jobcell${noise.toHex()}`;
  const chunks = [...form].flatMap(([name, value]) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quote(withCrlf(name))}`;
    if (typeof value === "string") return [toUtf8(`${head}\r\n\r\n${withCrlf(value)}\r\n`)];
    const type = value.type || "application/octet-stream";
    return [
      toUtf8(`${head}; filename=${quote(value.name)}\r\nContent-Type: ${type}\r\n\r\n`),
      value[BYTES],
      toUtf8("\r\n"),
    ];
  });
  return {
    bytes: concat([...chunks, toUtf8(`--${boundary}--\r\n`)]),
    type: `multipart/form-data; boundary=${boundary}`,
  };
}

/**
 * @param {Uint8Array} bytes
 * @param {string} type
 */
export function decodeForm(bytes, type) {
  const form = new FormData();
  const boundary = /^multipart\/form-data\s*;/i.test(type) && parameter(type, "boundary");
  if (!boundary && !/^application\/x-www-form-urlencoded\s*(;|$)/i.test(type)) {
    throw new TypeError(`a body of the type "${type}" is not a form`);
  }
  const fields = boundary ? parts(bytes, boundary) : parseQuery(native.decodeUtf8(bytes));
  for (const [name, value] of fields) form.append(name, value);
  return form;
}

/**
 * @param {Uint8Array} bytes
 * @param {string} boundary
 * @returns {Generator<[string, string | File]>}
 */
function* parts(bytes, boundary) {
  // Each character of this text stands for one byte.
  const [text, delimiter] = [native.decodeLatin1(bytes), `\r\n--${boundary}`];
  const find = (/** @type {string} */ wanted, /** @type {number} */ from) => {
    const at = text.indexOf(wanted, from);
    if (at < 0) throw new TypeError("the body is not a well-formed multipart form");
    return at;
  };
  for (let at = find(`--${boundary}`, 0) + delimiter.length - 2; !text.startsWith("--", at); ) {
    const start = find("\r\n\r\n", at) + 4;
    const end = find(delimiter, start);
    const [head, content] = [fromUtf8(bytes.subarray(at, start)), bytes.subarray(start, end)];
    const disposition = /^content-disposition:(.*)/im.exec(head)?.[1] ?? "";
    const [name, filename] = [parameter(disposition, "name"), parameter(disposition, "filename")];
    if (name === undefined) throw new TypeError("a part of the form has no name");
    const type = /^content-type:(.*)/im.exec(head)?.[1].trim() ?? "text/plain";
    yield [name, filename === undefined ? native.decodeUtf8(content) : new File([content], filename, { type })];
    at = end + delimiter.length;
  }
}

/**
 * @param {string} header
 * @param {string} name
 */
function parameter(header, name) {
  const all = header.matchAll(/;\s*([\w*-]+)=(?:"([^"]*)"|([^;\s]*))/g);
  const [, , quoted, bare] = all.find(([, found]) => found.toLowerCase() === name) ?? [];
  return (quoted ?? bare)?.replace(/%0A|%0D|%22/g, decodeURIComponent);
}

/** @param {string} name */
function quote(name) {
  return `"${name.replace(/[\n\r"]/g, encodeURIComponent)}"`;
}

/** @param {string} text */
function withCrlf(text) {
  return text.replace(/\r\n?|\n/g, "\r\n");
}
