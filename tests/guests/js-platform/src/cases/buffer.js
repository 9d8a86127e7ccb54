import { isUtf8 } from "node:buffer";
import { StringDecoder } from "node:string_decoder";
import { failures, hex } from "../helpers.js";

const ENCODINGS = ["utf8", "UTF-8", "utf16le", "latin1", "ascii", "base64", "base64url", "hex"];

export default {
  "bytes become text in each encoding": () =>
    ENCODINGS.map((name) => Buffer.from([0xc3, 0xa9, 0xfb, 0xff]).toString(name)),
  "text becomes bytes in each encoding": () =>
    ENCODINGS.map((name) => [hex(Buffer.from("c3A9", name)), Buffer.byteLength("c3A9", name), Buffer.isEncoding(name)]),
  "malformed text is taken leniently": () => [
    ["YQ", "YW Jj\n", "-_+/", "YQ==YQ==", "Y", "Y*Q"].map((text) => hex(Buffer.from(text, "base64"))),
    ["abc", "abzz12", ""].map((text) => hex(Buffer.from(text, "hex"))),
    [hex(Buffer.from("\ud800")), Buffer.byteLength("\ud800é😀")],
  ],
  "part of a buffer becomes text": () =>
    [[1], [1, 3], [-1, 2], [3, 1], [2, 99]].map((range) => Buffer.from("abcde").toString("utf8", ...range)),
  "text is written in place": () =>
    [["é€"], ["é€", 1], ["abc", 1, 1], ["ffee", "hex"], ["_w", 3, "base64url"], ["ab", "utf16le"]].map((args) => {
      const buffer = Buffer.alloc(5);
      return [buffer.write(...args), hex(buffer)];
    }),
  "numbers are written and read"() {
    const buffer = Buffer.alloc(22);
    buffer.writeDoubleBE(1.5, buffer.writeBigInt64LE(-2n, buffer.writeUIntBE(2 ** 40, 0, 6)));
    return [
      hex(buffer),
      buffer.readUIntBE(0, 6),
      `${buffer.readBigInt64LE(6)}`,
      buffer.readDoubleBE(14),
      buffer.readInt16LE(6),
    ];
  },
  "slices share memory, and copies do not"() {
    const whole = Buffer.from("abcd");
    const [copy, view] = [Buffer.from(whole), Buffer.from(whole.buffer, whole.byteOffset, 2)];
    whole.subarray(1).fill("x", 0, 1);
    whole.slice(3)[0] = 0x21;
    return [`${whole}`, `${copy}`, `${view}`, Buffer.isBuffer(whole.subarray(1)), whole instanceof Uint8Array];
  },
  "buffers are joined, searched and compared"() {
    const joined = Buffer.concat([Buffer.from("aé"), Uint8Array.of(98)]);
    return [
      joined,
      joined.indexOf("b"),
      joined.includes("é"),
      joined.equals(Buffer.from("aéb")),
      joined.compare(Buffer.from("b")),
      isUtf8(joined.subarray(2)),
    ];
  },
  "bad arguments are refused": () =>
    failures(
      () => Buffer.from(5),
      () => Buffer.from("a", "none"),
      () => Buffer.alloc(-1),
      () => Buffer.alloc(1).readUInt16BE(0),
    ),
  "a decoder waits for whole characters"() {
    const [decoder, bytes] = [new StringDecoder("utf8"), new TextEncoder().encode("a€€")];
    return [decoder.write(bytes.subarray(0, 2)), decoder.write(bytes.subarray(2, 5)), decoder.end()];
  },
};
