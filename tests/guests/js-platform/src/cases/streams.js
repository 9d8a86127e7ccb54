import { gunzipSync, gzipSync } from "node:zlib";
import { collect, failures, hex, sleep, streamOf, utf8 } from "../helpers.js";

const textOf = (stream) => new Response(stream).text();

export default {
  "a stream is transformed": () =>
    collect(
      streamOf(1, 2).pipeThrough(
        new TransformStream({ transform: (n, to) => to.enqueue(n * 2), flush: (to) => to.enqueue(0) }),
      ),
    ),
  "a stream is teed": () => Promise.all(streamOf("a", "b").tee().map(collect)),
  "a stream is made from an iterable": () => collect(ReadableStream.from(new Set([1, 2]))),
  async "a full queue stops the source"() {
    let pulls = 0;
    new ReadableStream({ pull: (to) => to.enqueue(++pulls) }, new CountQueuingStrategy({ highWaterMark: 3 }));
    await sleep(5);
    return pulls;
  },
  async "leaving a loop cancels the stream"() {
    let isCancelled = false;
    const cancel = () => {
      isCancelled = true;
    };
    for await (const _ of new ReadableStream({ pull: (to) => to.enqueue(1), cancel })) break;
    return isCancelled;
  },
  "a pipe passes on errors and aborts": () =>
    failures(
      () => streamOf(1).pipeTo(new WritableStream({ write: () => Promise.reject(new RangeError()) })),
      () => new ReadableStream().pipeTo(new WritableStream(), { signal: AbortSignal.timeout(5) }),
    ),
  async "bytes are read into the reader's buffer"() {
    const reader = new Blob(["abcde"]).stream().getReader({ mode: "byob" });
    return [hex((await reader.read(new Uint8Array(2))).value), hex((await reader.read(new Uint8Array(9))).value)];
  },
  "characters may be split between chunks": async () => [
    await collect(
      streamOf(...[...utf8("é😀")].map((byte) => Uint8Array.of(byte))).pipeThrough(new TextDecoderStream()),
    ),
    (await collect(streamOf("a\ud83d", "\ude00", "\ud83d").pipeThrough(new TextEncoderStream()))).map(hex),
  ],
  "each format makes a round trip": () =>
    Promise.all(
      ["gzip", "deflate", "deflate-raw"].map(async (format) => {
        const packed = new Blob(["abc".repeat(100_000)]).stream().pipeThrough(new CompressionStream(format));
        return (await textOf(packed.pipeThrough(new DecompressionStream(format)))).length;
      }),
    ),
  "the web's gzip is Node's": async () => [
    await textOf(streamOf(gzipSync("a")).pipeThrough(new DecompressionStream("gzip"))),
    `${gunzipSync(await new Response(streamOf(utf8("b")).pipeThrough(new CompressionStream("gzip"))).arrayBuffer())}`,
  ],
  async "damaged data is refused"() {
    const unpack = (bytes) => () => textOf(streamOf(bytes).pipeThrough(new DecompressionStream("gzip")));
    const names = await failures(unpack(utf8("not gzip")), unpack(gzipSync("abc").subarray(0, -3)));
    return [names.includes("nothing"), await failures(() => new CompressionStream("zip"))];
  },
};
