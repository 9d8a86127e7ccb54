// Node's older way with URLs, which takes relative ones and normalizes little.

import { percentDecodeText } from "../bytes.js";
import { native } from "../native.js";
import querystring from "../node/querystring.js";
import { coded } from "./errors.js";

const NEEDS_SLASHES = /^(https?|ftp|gopher|file|wss?):$/;
const PARTS = "protocol slashes auth host port hostname hash search query pathname path href".split(" ");

/** @typedef {Record<string, any>} Parts */

export class Url {
  constructor() {
    for (const part of PARTS) Reflect.set(this, part, null);
  }

  format() {
    return formatParts(this);
  }
}

/**
 * @param {string} text
 * @returns {Parts}
 */
export function parse(text, parsesQuery = false, slashesDenoteHost = false) {
  if (typeof text !== "string") throw coded(TypeError, "ERR_INVALID_ARG_TYPE", "the URL must be a string");
  const url = /** @type {Parts} */ (new Url());
  const [, scheme, front, search, hash] = /^([a-z\d.+-]+:)?([^?#]*)(\?[^#]*)?(#.*)?$/is.exec(text.trim()) ?? [];
  let rest = front.replaceAll("\\", "/");
  url.protocol = scheme?.toLowerCase() ?? null;
  const isSpecial = NEEDS_SLASHES.test(url.protocol);
  if (rest.startsWith("//") && (scheme || slashesDenoteHost || /^\/\/[^@/]+@[^@/]/.test(rest))) {
    url.slashes = true;
    rest = rest.slice(2);
  }
  if (url.slashes || (scheme && !isSpecial && url.protocol !== "javascript:")) {
    const [authority] = rest.split("/", 1);
    Object.assign(url, parseAuthority(authority, text));
    rest = rest.slice(authority.length);
  }
  url.hash = hash ? escapeUnsafe(hash) : null;
  url.search = search ? escapeUnsafe(search) : null;
  url.query = parsesQuery ? querystring.parse(url.search?.slice(1)) : (url.search?.slice(1) ?? null);
  url.pathname = escapeUnsafe(rest) || ((isSpecial && url.hostname) || url.host?.startsWith("[") ? "/" : null);
  url.path = `${url.pathname ?? ""}${url.search ?? ""}` || null;
  url.href = formatParts(url);
  return url;
}

/**
 * @param {string} authority
 * @param {string} input
 */
function parseAuthority(authority, input) {
  const [, auth, name, port = null] = /^(?:(.*)@)?(.*?)(?::(\d+)?)?$/s.exec(authority) ?? [];
  const ascii = /[^ -~]/.test(name) ? native.domainToAscii(name.toWellFormed()) : name.toLowerCase();
  // Node would move part of such a name into the path, which has misled many a check of a host.
  if (!/^(\[[\da-f:.]+\]|[^ "%':;<>[\]^`{|}]*)$/.test(ascii) || (name && !ascii)) {
    throw Object.assign(coded(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input });
  }
  return {
    auth: auth === undefined ? null : percentDecodeText(auth),
    host: port ? `${ascii}:${port}` : ascii,
    port,
    hostname: ascii.replace(/^\[|\]$/g, ""),
  };
}

/** @param {string} text */
function escapeUnsafe(text) {
  return text.replace(/[\t\n\r "'<>\\^`{|}]/g, (unsafe) => (unsafe === "'" ? "%27" : encodeURIComponent(unsafe)));
}

/** @param {Parts} url */
export function formatParts(url) {
  const protocol = url.protocol ? url.protocol.replace(/:?$/, ":") : "";
  const hostname = /^[^[].*:|^:/.test(url.hostname ?? "") ? `[${url.hostname}]` : url.hostname;
  const host = url.host || (hostname ? `${hostname}${url.port ? `:${url.port}` : ""}` : "");
  const auth = host && url.auth ? `${encodeURIComponent(url.auth).replaceAll("%3A", ":")}@` : "";
  const hasSlashes = url.slashes || protocol === "file:" || (host && NEEDS_SLASHES.test(protocol));
  const path = (url.pathname ?? "").replace(/[#?]/g, encodeURIComponent);
  const search = (url.search || querystring.stringify(url.query)).replaceAll("#", "%23");
  const after = (/** @type {string} */ mark, /** @type {string} */ part) =>
    !part || part.startsWith(mark) ? part : mark + part;
  const front = hasSlashes ? `//${auth}${host}${after("/", path)}` : `${auth}${host}${path}`;
  return `${protocol}${front}${after("?", search)}${after("#", url.hash ?? "")}`;
}

/**
 * @param {string} from
 * @param {string} to
 */
export function resolve(from, to) {
  const placeholder = "relative://base";
  const { href } = new URL(to, new URL(from, `${placeholder}/`));
  if (!href.startsWith(`${placeholder}/`)) return href.replace(/^relative:/, "");
  return href.slice(placeholder.length + (from.startsWith("/") || to.startsWith("/") ? 0 : 1));
}
