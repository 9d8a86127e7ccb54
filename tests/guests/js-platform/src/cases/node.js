import assert from "node:assert";
import strict from "node:assert/strict";
import { createHash } from "node:crypto";
import channels from "node:diagnostics_channel";
import { createRequire } from "node:module";
import { EOL } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { PassThrough, Readable, Transform, Writable } from "node:stream";
import consumers from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import util from "node:util";
import { runInThisContext } from "node:vm";
import zlib from "node:zlib";
import { collect, failures, streamOf, times } from "../helpers.js";

export default {
  "paths are joined and split": () => [
    path.join("a", "../b/", "c.txt"),
    path.resolve("/a", "b"),
    path.relative("/a/b", "/a/c"),
    path.parse("/a/b.tar.gz"),
    EOL,
  ],
  "values are formatted": () => util.format("%s %d %j %O %%", "a", 1.5, { b: 1 }, [2n], "more", -0),
  "values are inspected"() {
    class Point {
      x = 1;
    }
    const cycle = {};
    cycle.self = cycle;
    const values = [
      new Point(),
      cycle,
      new Map([["a", new Set([1])]]),
      { a: { b: { c: { d: 1 } } } },
      times(30, (n) => n),
    ];
    values.push(new Date(0), /a/, Symbol("a"), Point, async function named() {}, Object.create(null), Uint8Array.of(1));
    values.push(Buffer.from("ab"), Promise.resolve(1), new Promise(() => {}), {
      "a-b": "c'd",
      get e() {
        return 1;
      },
    });
    return values.map((value) => util.inspect(value));
  },
  "kinds of value are told apart"() {
    const values = [
      new Date(),
      new Map(),
      /a/,
      Promise.resolve(),
      new Error(),
      new Uint8Array(),
      Object(1),
      async () => {},
      (function* () {})(),
      new Proxy({}, {}),
      new Map().keys(),
      new DataView(new ArrayBuffer(0)),
      {},
    ];
    const tests =
      "Date Map RegExp Promise NativeError Uint8Array TypedArray BoxedPrimitive AsyncFunction GeneratorObject Proxy MapIterator DataView";
    return values.map((value) => tests.split(" ").filter((kind) => util.types[`is${kind}`](value)));
  },
  "callbacks become promises, and back": async () => [
    await util.promisify((a, done) => done(null, a + 1))(1),
    await new Promise((resolve) => util.callbackify(async () => 3)((...args) => resolve(args))),
  ],
  "values are compared deeply": () =>
    [
      [{ a: [1] }, { a: [1] }],
      [{ a: 1 }, { a: "1" }],
      [0, -0],
      [[Number.NaN], [Number.NaN]],
      [{ a: undefined }, {}],
      [[], {}],
      [new Set([{ a: 1 }, 2]), new Set([2, { a: 1 }])],
      [new Map([[1, 2]]), new Map([[1, 3]])],
      [new Date(1), new Date(2)],
      [Buffer.from("a"), Uint8Array.of(97)],
      [new Error("a"), new Error("b")],
      [Object.create(null), {}],
    ].map(([a, b]) => util.isDeepStrictEqual(a, b)),
  "assertions hold and fail": () =>
    failures(
      () => assert(0),
      () => assert.equal(1, "1"),
      () => strict.equal(1, "1"),
      () => assert.deepEqual({ a: 1 }, { a: "1" }),
      () => strict.deepEqual({ a: 1 }, { a: "1" }),
      () => assert.ok(false, new RangeError()),
      () => assert.throws(() => JSON.parse("{"), SyntaxError),
      () => assert.throws(() => JSON.parse("{"), { name: "TypeError" }),
      () => assert.throws(() => {}),
      () => assert.rejects(Promise.reject(new Error("abc")), /b/),
      () => assert.match("a", /b/),
    ),
  async "streams are piped"() {
    const upper = new Transform({ transform: (chunk, _, done) => done(null, `${chunk}`.toUpperCase()) });
    const end = new PassThrough();
    const [text] = await Promise.all([consumers.text(end), pipeline(Readable.from(["a", "b"]), upper, end)]);
    return [
      text,
      await Readable.from([1, 2, 3])
        .map((n) => n * 2)
        .toArray(),
    ];
  },
  "a failure ends a pipeline": () =>
    failures(() => pipeline(Readable.from(["a"]), new Writable({ write: (_, __, done) => done(new RangeError()) }))),
  async "Node's streams and the web's are bridged"() {
    const through = new PassThrough();
    const piped = streamOf(Buffer.from("c")).pipeTo(Writable.toWeb(through));
    return Promise.all([
      consumers.text(Readable.fromWeb(new Blob(["a"]).stream())),
      new Response(Readable.toWeb(Readable.from([Buffer.from("b")]))).text(),
      consumers.text(through),
      piped,
    ]);
  },
  "lines are read": () =>
    collect(createInterface({ input: Readable.from(["a\r", "\nb\n\nc", "d"]), crlfDelay: Infinity })),
  "data is compressed": async () => [
    `${zlib.gunzipSync(Buffer.concat([zlib.gzipSync("a"), zlib.gzipSync("b", { level: 9 })]))}`,
    `${zlib.unzipSync(await util.promisify(zlib.deflate)("c"))}`,
    `${zlib.inflateRawSync(zlib.deflateRawSync(""))}`,
    `${zlib.brotliDecompressSync(Buffer.from("0b0180616263" + "03", "hex"))}`,
    await failures(
      () => zlib.gunzipSync("not gzip"),
      () => zlib.gunzipSync(zlib.gzipSync("abc"), { maxOutputLength: 2 }),
    ),
  ],
  async "a long stream is compressed and hashed"() {
    const [hash, lines] = [createHash("sha1").setEncoding("hex"), times(200, (n) => `${n}`.repeat(5000))];
    await pipeline(Readable.from(lines), zlib.createGzip(), zlib.createGunzip(), hash);
    return hash.read();
  },
  async "a compressor is flushed"() {
    const gzip = zlib.createGzip();
    gzip.write("so far");
    await new Promise((resolve) => gzip.flush(resolve));
    return `${zlib.gunzipSync(gzip.read(), { finishFlush: zlib.constants.Z_SYNC_FLUSH })}`;
  },
  "messages are published"() {
    const seen = [];
    channels.subscribe("tracing:a:end", (message, name) => seen.push(message, name));
    return [channels.tracingChannel("a").traceSync(() => 1, {}), seen];
  },
  "code is required and run": () => [
    createRequire(import.meta.url)("node:path") === path,
    runInThisContext("1 + 1"),
    global === globalThis,
  ],
};
