import { failures, hex, utf8 } from "../helpers.js";

export default {
  "text is encoded": () => ["", "aé€😀", "\ud800x", "\0"].map((text) => hex(utf8(text))),
  "only whole characters are encoded in place": () =>
    [0, 1, 2, 3, 6, 7, 9].map((room) => new TextEncoder().encodeInto("aé😀", new Uint8Array(room))),
  "malformed UTF-8 is replaced": () =>
    ["61ff62", "e282", "f09f9861", "eda080", "c080"].map((bytes) =>
      new TextDecoder().decode(Buffer.from(bytes, "hex")),
    ),
  "a byte order mark is dropped unless it is wanted": () =>
    [false, true].map((ignoreBOM) => new TextDecoder("utf-8", { ignoreBOM }).decode(utf8("\ufeffa")).length),
  "a decoder keeps part of a character for the next chunk"() {
    const [decoder, bytes] = [new TextDecoder(), utf8("€€")];
    const parts = [bytes.subarray(0, 2), bytes.subarray(2, 4)].map((part) => decoder.decode(part, { stream: true }));
    return [...parts, decoder.decode(), decoder.decode(new DataView(bytes.buffer, 3))];
  },
  "older encodings are decoded": () =>
    Object.entries({
      latin1: "e9",
      "utf-16le": "3dd800de",
      "UTF-16BE": "00e9",
      sjis: "82a0",
      gbk: "c4e3",
      "koi8-r": "c1",
    }).map(([label, bytes]) => {
      const decoder = new TextDecoder(label);
      return [decoder.encoding, decoder.decode(Buffer.from(bytes, "hex"))];
    }),
  "a decoder refuses what it cannot take": () =>
    failures(
      () => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(0xff)),
      () => new TextDecoder("none"),
      () => new TextDecoder().decode("text"),
    ),
  "atob and btoa": async () => [
    btoa("\xff\0a"),
    atob(" YQ =" + "="),
    await failures(
      () => btoa("€"),
      () => atob("*"),
    ),
  ],
  "values are cloned"() {
    const bytes = Uint8Array.of(1, 2, 3);
    const value = {
      date: new Date(5),
      pattern: /a/gi,
      map: new Map([[1, new Set([2n])]]),
      views: [bytes, bytes.subarray(1)],
    };
    value.self = value;
    const copy = structuredClone(value);
    copy.views[0][1] = 9;
    return [copy.self === copy, +copy.date, `${copy.pattern}`, copy.map.get(1).has(2n), [...copy.views[1]], bytes[1]];
  },
  async "errors and blobs are cloned, and buffers moved"() {
    const buffer = new ArrayBuffer(4);
    const value = { error: new RangeError("a", { cause: 1 }), blob: new Blob(["b"]), buffer };
    const copy = structuredClone(value, { transfer: [buffer] });
    return [
      copy.error instanceof RangeError,
      copy.error.message,
      copy.error.cause,
      await copy.blob.text(),
      copy.buffer.byteLength,
      buffer.byteLength,
    ];
  },
  "some values cannot be cloned": () =>
    failures(
      ...[() => {}, Symbol(), new WeakMap(), Promise.resolve(), new Proxy({}, {})].map(
        (value) => () => structuredClone({ value }),
      ),
    ),
};
