import { Readable } from "node:stream";
import { collect, failures, sleep, streamOf, utf8 } from "../helpers.js";

const json = async (...args) => (await fetch(...args)).json();
const text = async (...args) => (await fetch(...args)).text();
const redirect = (origin, code, to) => `${origin}/redirect?${new URLSearchParams({ code, to })}`;

async function sent(url, init) {
  const { method, headers, body } = await json(url, init);
  return [method, headers["content-type"], headers["content-length"], headers["transfer-encoding"], body];
}

function abortedAfter(ms, reason) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(reason), ms);
  return controller.signal;
}

export default {
  async "a response says where it came from"(origin) {
    const response = await fetch(`${origin}/echo/a b?q=é|^#part`);
    const { ok, status, statusText, redirected, type, url } = response;
    return [ok, status, statusText, redirected, type, url, (await response.json()).url, response.bodyUsed];
  },
  async "a failing status is not an error"(origin) {
    const response = await fetch(`${origin}/status?code=503`);
    return [response.ok, response.statusText, await response.text()];
  },
  async "some responses have no body"(origin) {
    const requests = [fetch(`${origin}/status?code=204`), fetch(`${origin}/echo`, { method: "HEAD" })];
    return Promise.all((await Promise.all(requests)).map(async (response) => [response.body, await response.text()]));
  },
  async "headers are sent"(origin) {
    const given = [
      ["X-A", " 1 "],
      ["x-a", "2"],
      ["x-word", "café"],
      ["connection", "keep-alive"],
      ["user-agent", "me"],
    ];
    const { headers } = await json(`${origin}/echo`, { headers: given });
    return [headers["x-a"], headers["x-word"], headers.accept, headers["user-agent"], headers.host];
  },
  async "headers are received, and cannot be changed"(origin) {
    const { headers } = await fetch(`${origin}/headers`);
    return [
      headers.getSetCookie(),
      headers.get("x-many"),
      headers.get("x-word"),
      await failures(() => headers.set("a", "b")),
    ];
  },
  "an empty body is not chunked": (origin) =>
    Promise.all([
      ...["GET", "POST", "PUT", "DELETE"].map((method) => sent(`${origin}/echo`, { method })),
      sent(`${origin}/echo`, { method: "POST", body: "" }),
    ]),
  "a body of known length has a length and a type": (origin) =>
    Promise.all(
      ["é", utf8("abc").subarray(1), new Blob(["x"], { type: "a/b" }), new URLSearchParams({ a: "b c" }), 5].map(
        (body) => sent(`${origin}/echo`, { method: "POST", body }),
      ),
    ),
  "a stream is chunked unless its length is given": (origin) =>
    Promise.all(
      [{}, { "content-length": "2" }].map((headers) =>
        sent(`${origin}/echo`, { method: "PUT", headers, body: streamOf(utf8("a"), utf8("b")), duplex: "half" }),
      ),
    ),
  "one of Node's streams can be a body": (origin) =>
    sent(`${origin}/echo`, {
      method: "POST",
      body: Readable.from([Buffer.from("a"), Buffer.from("b")]),
      duplex: "half",
    }),
  async "a form is sent as multipart"(origin) {
    const form = new FormData();
    form.append("word", "café");
    form.append("file", new Blob([Uint8Array.of(0, 255)], { type: "a/b" }), 'a "b".bin');
    const { headers, body } = await json(`${origin}/echo`, { method: "POST", body: form });
    return body.replaceAll(headers["content-type"].split("=")[1], "BOUNDARY").trim();
  },
  async "a Request can be fetched once"(origin) {
    const request = new Request(`${origin}/echo`, { method: "PATCH", body: "x" });
    return [await sent(request.clone()), await sent(request), request.bodyUsed, await failures(() => fetch(request))];
  },
  async "a body arrives as it is written"(origin) {
    const { body } = await fetch(`${origin}/drip`);
    return (await collect(body.pipeThrough(new TextDecoderStream()))).join("");
  },
  async "a body can be read before it has ended"(origin) {
    const reader = (await fetch(`${origin}/stall`)).body.getReader({ mode: "byob" });
    const { value } = await reader.read(new Uint8Array(3));
    await reader.cancel();
    return [...value];
  },
  async "a response can be cloned"(origin) {
    const response = await fetch(`${origin}/drip`);
    return Promise.all([response.clone().text(), response.text()]);
  },
  async "one response can be another request's body"(origin) {
    const { body } = await fetch(`${origin}/blocks?count=20`);
    return text(`${origin}/sum`, { method: "POST", body, duplex: "half" });
  },
  "each redirect keeps or changes the method": (origin) =>
    Promise.all(
      [301, 302, 303, 307, 308].map((code) => sent(redirect(origin, code, "/echo"), { method: "POST", body: "x" })),
    ),
  async "a redirected response has its last URL"(origin) {
    const { redirected, url } = await fetch(redirect(origin, 302, redirect(origin, 301, "echo?a#b")));
    return [redirected, url];
  },
  async "credentials stay with their origin"(origin, other) {
    const headers = { authorization: "secret", cookie: "a=1", "x-kept": "1" };
    const seen = await Promise.all([origin, other].map((to) => json(redirect(origin, 307, `${to}/echo`), { headers })));
    return seen.map((request) => Object.keys(headers).map((name) => request.headers[name]));
  },
  async "a redirect can be left alone"(origin) {
    const manual = await fetch(redirect(origin, 302, "/echo"), { redirect: "manual" });
    return [manual.status, manual.headers.get("location"), await manual.text(), await text(`${origin}/redirect`)];
  },
  "some redirects fail": (origin) =>
    failures(
      () => fetch(redirect(origin, 302, "/echo"), { redirect: "error" }),
      () => fetch(`${origin}/loop`),
      () => fetch(redirect(origin, 302, "data:,x")),
      () => fetch(redirect(origin, 307, "/echo"), { method: "POST", body: streamOf(utf8("a")), duplex: "half" }),
    ),
  "bodies are decoded": (origin) =>
    Promise.all(["gzip", "deflate", "raw", "br", "gzip,br"].map((as) => text(`${origin}/encoded?as=${as}`))),
  "long bodies are decoded": (origin) =>
    Promise.all(["gzip", "br"].map(async (as) => (await text(`${origin}/encoded?as=${as}&times=100000`)).length)),
  "a wrong encoding fails, and an unknown one is passed on": async (origin) => [
    await failures(() => text(`${origin}/mislabelled?as=gzip`)),
    await text(`${origin}/mislabelled?as=unknown`),
  ],
  "a request can be aborted at any stage": (origin) =>
    failures(
      () => fetch(`${origin}/echo`, { signal: AbortSignal.abort() }),
      () => fetch(`${origin}/silent`, { signal: abortedAfter(20) }),
      () => fetch(`${origin}/silent`, { signal: abortedAfter(20, "my reason") }),
      () => fetch(`${origin}/silent`, { method: "POST", body: "x", signal: AbortSignal.timeout(20) }),
      () => fetch(`${origin}/silent`, { method: "POST", body: new Uint8Array(6 << 20), signal: abortedAfter(50) }),
      () =>
        fetch(`${origin}/sum`, {
          method: "POST",
          body: new ReadableStream(),
          duplex: "half",
          signal: abortedAfter(20),
        }),
      () => text(`${origin}/stall`, { signal: abortedAfter(50) }),
      async () => collect((await fetch(`${origin}/stall`, { signal: abortedAfter(50) })).body),
    ),
  "a fast server does not hold up a timeout": (origin) =>
    failures(async () => {
      const { body } = await fetch(`${origin}/blocks?count=Infinity`, { signal: AbortSignal.timeout(50) });
      await body.pipeTo(new WritableStream());
    }),
  async "an abort after the end does nothing"(origin) {
    const controller = new AbortController();
    const said = await text(`${origin}/status?code=200`, { signal: controller.signal });
    controller.abort();
    await sleep(10);
    return said;
  },
  async "a broken connection is a TypeError"(origin) {
    const messageOf = (error) => [error.name, error.message, error.cause instanceof Error];
    return Promise.all([text(`${origin}/hangUp`).catch(messageOf), text(`${origin}/cutShort`).catch(messageOf)]);
  },
  "a failing body fails its request": (origin) =>
    failures(
      () => {
        const body = new ReadableStream({ pull: (controller) => controller.error(new RangeError()) });
        return fetch(`${origin}/sum`, { method: "POST", body, duplex: "half" });
      },
      () => {
        const headers = { "content-length": "5" };
        return fetch(`${origin}/sum`, { method: "POST", headers, body: streamOf(utf8("a")), duplex: "half" });
      },
    ),
  async "a server may answer before the body has ended"(origin) {
    const body = new ReadableStream({ start: (controller) => controller.enqueue(utf8("a")) });
    return text(`${origin}/early`, { method: "POST", body, duplex: "half" });
  },
  "bad requests are refused": (origin) =>
    failures(
      () => fetch("/relative"),
      () => fetch(origin.replace("http", "ftp")),
      () => fetch(origin.replace("//", "//user:password@")),
      () => fetch(`${origin}/echo`, { body: "x" }),
      () => fetch(`${origin}/echo`, { method: "CONNECT" }),
      () => fetch(`${origin}/echo`, { headers: { "transfer-encoding": "chunked" } }),
    ),
  async "integrity is checked"(origin) {
    const sum = Buffer.from(await crypto.subtle.digest("SHA-256", utf8("said"))).toString("base64");
    const check = (integrity) => () => text(`${origin}/status?code=200`, { integrity });
    return failures(check(`sha256-${sum}`), check(`sha256-AAAA${sum.slice(4)}`));
  },
  "data: URLs are fetched": () =>
    Promise.all(
      ["data:,a%20b", "data:text/html;base64,PGI+"].map(async (url) => {
        const response = await fetch(url);
        return [response.headers.get("content-type"), await response.text()];
      }),
    ),
};
