// `fetch`, as Node has it. Each redirect is a new request to the worker, which checks it against the grants.

/** @import { Outgoing, UrlParts } from "../native-types.js" */
/** @import { ByteSource } from "../web/streams.js" */
import { fromBase64, percentDecode } from "../bytes.js";
import { digest } from "../crypto/hashes.js";
import { native } from "../native.js";
import { refuseAtTopLevel } from "../stage.js";
import { sourceOfBytes } from "../web/streams.js";
import { Body } from "./body.js";
import { ACCEPTED_ENCODINGS, decoded } from "./content-encoding.js";
import { Exchange } from "./exchange.js";
import { FIELDS, fieldOf } from "./headers.js";
import { BODY } from "./message.js";
import { Request, STATE } from "./request.js";
import { received } from "./response.js";
import { PHRASES, REDIRECTS, WITHOUT_BODY } from "./statuses.js";

/** @typedef {{ url: UrlParts, method: string, headers: Map<string, string>, body: Body | null }} Hop */

const MOST_REDIRECTS = 20;
const CONNECTION_HEADERS = ["connection", "host", "keep-alive"];
const CREDENTIAL_HEADERS = ["authorization", "cookie", "proxy-authorization"];
const BODY_HEADERS = ["content-encoding", "content-language", "content-length", "content-location", "content-type"];

/**
 * @param {unknown} input
 * @param {import("./request.js").RequestInit} [init]
 */
export async function fetch(input, init) {
  refuseAtTopLevel("fetch");
  const request = new Request(input, init);
  const { url, method, signal, options } = request[STATE];
  // QuickJS keeps no stack across an `await`, so a failure borrows this one.
  const caller = new Error();
  /** @type {Hop} */
  let hop = { url, method, headers: headersOf(request), body: request[BODY] };
  const explain = (/** @type {unknown} */ cause, isInBody = false) => failure(hop.url, cause, isInBody, caller);

  for (let redirects = 0; ; redirects++) {
    if (signal?.aborted) throw signal.reason;
    if (url.protocol === "data:") return attempt(() => dataResponse(url), explain);
    const outgoing = attempt(() => outgoingOf(hop), explain);
    const exchange = new Exchange(outgoing, outgoing.hasBody ? contentOf(hop) : undefined, signal, explain);
    const [status, fields] = await exchange.head;

    const location = REDIRECTS.includes(status) ? valuesOf(fields, "location")[0] : undefined;
    if (location !== undefined && options.redirect !== "manual") {
      exchange.cancel();
      if (options.redirect === "error") throw explain('it answered with a redirect, and `redirect` is "error"');
      if (redirects === MOST_REDIRECTS) throw explain(`it redirected more than ${MOST_REDIRECTS} times`);
      hop = attempt(() => redirected(hop, status, location), explain);
      continue;
    }

    let body = null;
    if (hop.method === "HEAD" || WITHOUT_BODY.includes(status)) {
      exchange.cancel();
    } else {
      const encodings = valuesOf(fields, "content-encoding").join();
      const source = encodings ? decoded(exchange.body(), encodings, (cause) => explain(cause, true)) : exchange.body();
      body = new Body({ source });
    }
    if (options.integrity) {
      const bytes = await body?.readAll();
      if (!bytes || !hasIntegrity(bytes, options.integrity)) throw explain("its body does not match `integrity`");
      body = new Body({ bytes });
    }
    const statusText = PHRASES[status] ?? "";
    const state = { type: "basic", url: withoutFragment(hop.url), redirected: redirects > 0, status, statusText };
    return received(state, fields, body);
  }
}

/** @param {Request} request */
function headersOf({ headers: given }) {
  const headers = new Map([
    ["accept", "*/*"],
    // Part of a compressed body could not be decoded.
    ["accept-encoding", given[FIELDS].has("range") ? "identity" : ACCEPTED_ENCODINGS],
    ["user-agent", "jobcell"],
  ]);
  for (const name of given[FIELDS].keys()) {
    // The worker manages connections.
    if (!CONNECTION_HEADERS.includes(name)) headers.set(name, `${fieldOf(given, name)}`);
  }
  return headers;
}

/**
 * @param {Hop} hop
 * @returns {Outgoing}
 */
function outgoingOf({ url, method, headers, body }) {
  const { protocol, host, origin } = url;
  if (protocol !== "http:" && protocol !== "https:") throw new Error("only http:, https: and data: can be fetched");
  const length = body ? body.bytes?.length : 0;
  if (length !== undefined) {
    if (body && Number(headers.get("content-length") ?? length) !== length) {
      throw new Error(`its body has ${length} bytes, which is not what its Content-Length says`);
    }
    if (length > 0 || ["POST", "PUT", "PATCH"].includes(method)) headers.set("content-length", `${length}`);
    else headers.delete("content-length");
  }
  const path = withoutFragment(url).slice(origin.length);
  return { method, protocol, host, path, headers: [...headers], hasBody: length !== 0 };
}

/**
 * @param {Hop} hop
 * @returns {ByteSource | undefined}
 */
function contentOf({ body }) {
  return body?.bytes ? sourceOfBytes(body.bytes) : body?.open();
}

/**
 * @param {Hop} hop
 * @param {number} status
 * @param {string} location
 * @returns {Hop}
 */
function redirected({ url: from, method, headers, body }, status, location) {
  // Headers are read as Latin-1, but a server that does not escape its URLs means UTF-8.
  const escaped = location.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
  const url = native.parseUrl(escaped, from.href);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new Error("it redirected to something other than a plain http: or https: URL");
  }
  if (url.origin !== from.origin) for (const name of CREDENTIAL_HEADERS) headers.delete(name);
  if (status !== 303 && body && !body.bytes) {
    throw new Error("it answered with a redirect, and a body that is a stream cannot be sent again");
  }
  const becomesGet = status === 303 ? method !== "HEAD" : status <= 302 && method === "POST";
  if (!becomesGet) return { url, method, headers, body };
  for (const name of BODY_HEADERS) headers.delete(name);
  return { url, method: "GET", headers, body: null };
}

/** @param {UrlParts} url */
function dataResponse(url) {
  const [, type, base64, data] = /^data:([^,]*?)(; *base64 *)?,(.*)$/is.exec(withoutFragment(url)) ?? [];
  if (data === undefined) throw new Error("it has no comma before its data");
  const bytes = base64 ? fromBase64(native.decodeLatin1(percentDecode(data))) : percentDecode(data);
  const fullType = type.trim().replace(/^;/, "text/plain;") || "text/plain;charset=US-ASCII";
  const state = { type: "basic", url: withoutFragment(url), statusText: "OK" };
  return received(state, [["content-type", fullType]], new Body({ bytes }));
}

/**
 * Only the strongest of the hashes that are given counts.
 * @param {Uint8Array} bytes
 * @param {string} integrity
 */
function hasIntegrity(bytes, integrity) {
  const given = [...integrity.matchAll(/\b(sha(?:256|384|512))-([\w+/-]+)/g)];
  const strongest = given
    .map(([, hash]) => hash)
    .sort()
    .at(-1);
  if (!strongest) return true;
  const actual = digest(strongest, bytes);
  return given.some(([, hash, sum]) => hash === strongest && native.areEqual(fromBase64(sum), actual));
}

/**
 * @param {[string, string][]} fields
 * @param {string} wanted
 */
function valuesOf(fields, wanted) {
  return fields.filter(([name]) => name === wanted).map(([, value]) => value);
}

/** @param {UrlParts} url */
function withoutFragment({ href }) {
  return href.split("#", 1)[0];
}

/**
 * @template T
 * @param {() => T} step
 * @param {(cause: unknown) => Error} explain
 */
function attempt(step, explain) {
  try {
    return step();
  } catch (cause) {
    throw explain(cause);
  }
}

/**
 * The messages are Node's, by which libraries know a failure of the network. The cause says what happened.
 * @param {UrlParts} url
 * @param {any} reason
 * @param {boolean} isInBody
 * @param {Error} caller
 */
function failure(url, reason, isInBody, caller) {
  const cause = new Error(`cannot fetch from ${url.host || url.protocol}: ${reason?.message ?? reason}`);
  Object.defineProperty(cause, "stack", { value: reason?.stack ?? "", writable: true, configurable: true });
  if (reason?.code) Object.assign(cause, { code: reason.code });
  const error = new TypeError(isInBody ? "terminated" : "fetch failed", { cause });
  return Object.defineProperty(error, "stack", { value: caller.stack, writable: true, configurable: true });
}
