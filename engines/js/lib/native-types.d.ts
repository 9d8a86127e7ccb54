// What the engine's Rust crate gives its library. Each part is a file in `src`. A string must be well formed.

import type { Bucket, Host } from "../sdk/host.js";
import type { Bytes } from "./bytes.js";

export interface Native
  extends Compression,
    Crypto,
    EventLoop,
    Files,
    Http,
    Job,
    Loader,
    Reflection,
    Resolver,
    Syntax,
    System,
    Text,
    Urls {}

/** A value of the crate's, which is dropped once nothing refers to it. */
export interface Handle {
  readonly handle: unique symbol;
}

/** A handle that the event loop can wait for. */
export interface Source {
  readonly source: unique symbol;
}

export type Format = "gzip" | "deflate" | "deflate-raw" | "brotli";
export type Flush = "none" | "sync" | "finish";

interface Compression {
  newCompressor(format: Exclude<Format, "brotli">, level: number): Handle;
  newDecompressor(format: Format): Handle;
  codecStep(codec: Handle, input: Uint8Array, flush: Flush): [output: Bytes, used: number, hasEnded: boolean];
}

/** Each gives `undefined` if it cannot work with what it was given. A hash has Node's name, such as `sha256`. */
interface Crypto {
  newHash(hash: string): Handle | undefined;
  newHmac(hash: string, key: Uint8Array): Handle | undefined;
  hashAdd(hasher: Handle, bytes: Uint8Array): void;
  hashSum(hasher: Handle): Bytes;
  hashCopy(hasher: Handle): Handle;
  pbkdf2(hash: string, password: Uint8Array, salt: Uint8Array, rounds: number, length: number): Bytes | undefined;
  hkdf(hash: string, secret: Uint8Array, salt: Uint8Array, info: Uint8Array, length: number): Bytes | undefined;
  scrypt(password: Uint8Array, salt: Uint8Array, logN: number, r: number, p: number, length: number): Bytes | undefined;
  /** In constant time. */
  areEqual(a: Uint8Array, b: Uint8Array): boolean;
  aesGcm(encrypts: boolean, key: Uint8Array, iv: Uint8Array, data: Uint8Array, more: Uint8Array): Bytes | undefined;
  /** A kind is `RSA`, or the name of a curve. */
  keyFromPkcs8(kind: string, der: Uint8Array): Handle | undefined;
  keyFromSpki(kind: string, der: Uint8Array): Handle | undefined;
  keyFromNumbers(kind: string, numbers: Uint8Array[]): Handle | undefined;
  generateKey(kind: string, bits: number, exponent: Uint8Array): Handle | undefined;
  keyDer(key: Handle): Bytes | undefined;
  /** `n e d p q dp dq qi`, or the uncompressed point and `d`. A public key lacks `d` and what follows. */
  keyNumbers(key: Handle): Bytes[];
  sign(key: Handle, hash: string, digest: Uint8Array, saltLength: number | undefined): Bytes | undefined;
  verify(key: Handle, hash: string, digest: Uint8Array, saltLength: number | undefined, signature: Uint8Array): boolean;
}

interface EventLoop {
  /** Runs it once promises' reactions have run, as Node does. */
  nextTick(tick: () => void): void;
  /** Gives the indexes of those that are ready. */
  wait(sources: Source[], mostMs: number | undefined): number[];
  collectGarbage(): void;
}

interface Files {
  isFile(path: string): boolean;
  readText(path: string): string;
}

export interface Outgoing {
  method: string;
  protocol: string;
  host: string;
  path: string;
  headers: [string, string][];
  hasBody: boolean;
}

export type Head = [status: number, headers: [string, string][]];

/** None of these blocks. They throw errors that have a `code`, and a reason in words. */
interface Http {
  httpSend(request: Outgoing): [download: Source, upload: Source];
  /** Gives how many bytes there was room for, or `undefined` if no more are wanted. */
  httpWrite(upload: Source, bytes: Uint8Array): number | undefined;
  httpEndUpload(upload: Source, isWhole: boolean): void;
  httpHead(download: Source): Head | undefined;
  /** Gives `undefined` if no bytes have come yet, and `null` at the end. */
  httpRead(download: Source): Bytes | undefined | null;
  httpClose(download: Source): void;
}

interface Job extends Omit<Host, "bucket" | "increment"> {
  storeGet: Bucket["get"];
  storeSet: Bucket["set"];
  storeDelete: Bucket["delete"];
  storeExists: Bucket["exists"];
  storeKeys: Bucket["keys"];
  storeIncrement: Host["increment"];
}

interface Loader {
  setModuleHooks(hooks: {
    /** Gives the module's name. */
    resolve(importer: string, specifier: string, type: string | undefined): string;
    source(name: string): string;
    /** It follows each `source`, with `undefined` if that, or any that it imports, could not be compiled. */
    compiled(name: string, compiled: Compiled | undefined): void;
  }): void;
  /** Runs a script that is not a module, and gives its value. */
  evaluate(source: string, path: string): unknown;
  /** Compiles a module, and runs it if `mayRun` agrees. Gives its namespace, or `null` if it has stopped to await. */
  importNow(name: string, mayRun: () => boolean): Record<string, unknown> | undefined | null;
}

export interface Compiled {
  meta: Record<string, unknown>;
  /** Only for a module that QuickJS has linked. */
  namespace(): Record<string, unknown>;
}

interface Reflection {
  /** Such as `Map`, `Error` or `Generator`, whatever its prototype. It is `undefined` for what is not an object. */
  classOf(value: unknown): string | undefined;
  promiseState(promise: Promise<unknown>): [state: "pending" | "fulfilled" | "rejected", value: unknown];
}

interface Resolver {
  /** `isEmpty` is for a file that a package's `browser` field leaves out. */
  resolve(
    importer: string,
    specifier: string,
    isRequire: boolean,
  ): { path?: string; isEmpty?: boolean; problem?: string };
}

interface Syntax {
  /** `origins` has a line and a column of `code`, and then the line that it came from, for each stretch in order. */
  transpile(path: string, source: string): { code: string; origins: Uint32Array };
  outline(source: string): Outline;
}

export interface Outline {
  /** In order. */
  imports: string[];
  /** Each specifier with a name that is taken from it, or `*`. */
  names: [string, string][];
  /** Those among the declarations that it opens with. */
  requires: string[];
  onlyDeclares: boolean;
}

interface System {
  print(text: string): void;
  trap(message: string): never;
  /** Milliseconds on a clock that never goes back, and stands still between the top level and a job. */
  now(): number;
  random(): number;
  fillRandom(bytes: Uint8Array): void;
}

interface Text {
  encodeUtf8(text: string): Bytes;
  utf8Length(text: string): number;
  /** It keeps a byte order mark, and replaces what is malformed. */
  decodeUtf8(bytes: Uint8Array): string;
  decodeLatin1(bytes: Uint8Array): string;
  encodingName(label: string): string | undefined;
  newDecoder(encoding: string, keepsBom: boolean): Handle;
  decode(decoder: Handle, bytes: Uint8Array, isLast: boolean, isFatal: boolean): string | undefined;
}

export interface UrlParts {
  href: string;
  origin: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  search: string;
  hash: string;
}

interface Urls {
  parseUrl(input: string, base: string | undefined): UrlParts | undefined;
  changeUrl(href: string, part: Exclude<keyof UrlParts, "href" | "origin">, value: string): UrlParts;
  domainToAscii(domain: string): string;
  domainToUnicode(domain: string): string;
}
