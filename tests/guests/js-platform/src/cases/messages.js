import { collect, failures, hex, streamOf, utf8 } from "../helpers.js";

export default {
  "headers are sorted and combined"() {
    const headers = new Headers({ B: "1", a: "2", "Set-Cookie": "x" });
    headers.append("b", "3");
    headers.append("set-cookie", "y");
    headers.delete("A");
    return [[...headers], [...new Headers(headers).keys()], headers.get("none"), headers.has("B"), `${headers}`];
  },
  "bad headers are refused": () =>
    failures(...[{ "a b": "" }, { a: "1\r\nb: 2" }, { a: "€" }, [["a"]], null].map((init) => () => new Headers(init))),
  "a request has defaults"() {
    const request = new Request("http://a.test/b#c", { method: "post" });
    const names = ["url", "method", "redirect", "credentials", "mode", "cache", "body", "bodyUsed", "keepalive"];
    return [...names.map((name) => request[name]), request.signal.aborted];
  },
  async "a request inherits from another"() {
    const controller = new AbortController();
    const first = new Request("http://a.test", {
      method: "PUT",
      body: "x",
      headers: { a: "1" },
      signal: controller.signal,
    });
    const second = new Request(first, { redirect: "manual" });
    controller.abort();
    return [
      first.bodyUsed,
      second.method,
      second.redirect,
      [...second.headers],
      await second.text(),
      second.signal.aborted,
    ];
  },
  async "responses are made in several ways"() {
    const all = [
      new Response(),
      Response.json({ a: 1 }, { status: 201 }),
      Response.redirect("http://a.test", 307),
      Response.error(),
    ];
    return Promise.all(all.map(async (one) => [one.status, one.ok, one.type, [...one.headers], await one.text()]));
  },
  "bad responses are refused": () =>
    failures(
      () => new Response("", { status: 99 }),
      () => new Response("x", { status: 204 }),
      () => Response.redirect("http://a.test", 200),
      () => Response.json(undefined),
      () => new Response("{").json(),
      () => new Response(streamOf("text")).text(),
    ),
  async "a body is read once"() {
    const [read, locked] = [new Response("a"), new Response("b")];
    await read.text();
    locked.body.getReader();
    const refused = await failures(
      () => read.text(),
      () => read.clone(),
      () => locked.text(),
    );
    return [refused, read.bodyUsed, read.body.locked, locked.bodyUsed];
  },
  async "a body is a copy"() {
    const bytes = utf8("abc");
    const response = new Response(bytes);
    const copy = response.clone();
    bytes.fill(0);
    new Uint8Array(await copy.arrayBuffer()).fill(1);
    return (await collect(response.body)).map(hex);
  },
  "text loses its byte order mark": () => new Response(Uint8Array.of(0xef, 0xbb, 0xbf, 0x61, 0xff)).text(),
  async "forms are parsed"() {
    const form = new FormData();
    form.append("a", "1\n2");
    form.append("é", new File(["\r\n--x"], "é.txt", { type: "text/csv" }));
    const parsed = await new Response(form).formData();
    const file = parsed.get("é");
    const simple = await new Response(new URLSearchParams("a=1&a=2")).formData();
    return [parsed.get("a"), file.name, file.type, await file.text(), [...simple]];
  },
  "a form is a list"() {
    const form = new FormData();
    for (const name of ["a", "b", "a", "c"]) form.append(name, 1);
    form.set("a", new Blob([]));
    form.delete("c");
    return [[...form.keys()], form.get("a").name, form.getAll("b"), form.has("c"), form.get("c")];
  },
  async "blobs are joined and sliced"() {
    const blob = new Blob(["é", utf8("bc").buffer, new Blob(["d"]), 5], { type: "Text/Plain" });
    const file = new File([blob], "a.txt", { lastModified: 7 });
    const streamed = await new Response(blob.stream()).text();
    return [blob.size, blob.type, await blob.slice(-3, -1).text(), streamed, file.name, file.lastModified, `${file}`];
  },
};
