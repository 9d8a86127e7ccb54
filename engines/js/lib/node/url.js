import { native } from "../native.js";
import { coded } from "../node-support/errors.js";
import { formatParts, parse, resolve, Url } from "../node-support/legacy-url.js";
import { parseUrl, URL } from "../web/url.js";
import { URLSearchParams } from "../web/url-search-params.js";
import path from "./path.js";

/**
 * @param {string | object} url
 * @param {{ auth?: boolean, fragment?: boolean, search?: boolean, unicode?: boolean }} options
 */
function format(url, { auth = true, fragment = true, search = true, unicode = false } = {}) {
  if (!(url instanceof URL)) return formatParts(typeof url === "string" ? parse(url) : url);
  const left = {
    ...(!auth && { username: "", password: "" }),
    ...(!fragment && { hash: "" }),
    ...(!search && { search: "" }),
  };
  const { href, hostname } = parseUrl(Object.assign(new URL(url), left));
  return unicode ? href.replace(hostname, native.domainToUnicode(hostname)) : href;
}

/** @param {string | URL} url */
function fileURLToPath(url) {
  const { protocol, host, pathname } = parseUrl(url);
  if (protocol !== "file:") throw coded(TypeError, "ERR_INVALID_URL_SCHEME", "the URL must begin with file:");
  if (host) throw coded(TypeError, "ERR_INVALID_FILE_URL_HOST", "a file's URL cannot have a host");
  if (/%2f/i.test(pathname)) throw coded(TypeError, "ERR_INVALID_FILE_URL_PATH", "a file's name cannot have a slash");
  return decodeURIComponent(pathname);
}

/** @param {string} name */
function pathToFileURL(name) {
  const whole = path.resolve(name).replace(/\/?$/, (slash) => (name.endsWith("/") ? "/" : slash));
  return new URL(`file://${whole.replace(/[%\\?#\t\n\r ]/g, encodeURIComponent)}`);
}

/** @param {URL} url */
function urlToHttpOptions(url) {
  const { protocol, hostname, hash, search, pathname, href, port, username, password } = parseUrl(url);
  return {
    protocol,
    hostname: hostname.replace(/^\[|\]$/g, ""),
    hash,
    search,
    pathname,
    path: pathname + search,
    href,
    ...(port && { port: Number(port) }),
    ...((username || password) && { auth: decodeURIComponent(`${username}:${password}`) }),
  };
}

export default {
  URL,
  URLSearchParams,
  Url,
  domainToASCII: native.domainToAscii,
  domainToUnicode: native.domainToUnicode,
  fileURLToPath,
  format,
  parse,
  pathToFileURL,
  resolve,
  urlToHttpOptions,
};
