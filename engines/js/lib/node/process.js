// What is true of a job, in the shape of Node's `process`. It has no environment, arguments or signals.

import { native } from "../native.js";
import { bytesOf } from "../node-support/buffer.js";
import { describe } from "../trace.js";
import { checkCallback } from "../web/timers.js";
import EventEmitter from "./events.js";

/** Packages parse it to learn which of Node's functions they may call. */
const NODE_VERSION = "22.14.0";

/**
 * @param {(...args: any[]) => void} callback
 * @param {unknown[]} args
 */
function nextTick(callback, ...args) {
  checkCallback(callback);
  native.nextTick(() => callback(...args));
}

/** @param {[number, number]} since */
function hrtime([seconds, nanoseconds] = [0, 0]) {
  const elapsed = hrtime.bigint() - BigInt(seconds) * 1_000_000_000n - BigInt(nanoseconds);
  return [Number(elapsed / 1_000_000_000n), Number(elapsed % 1_000_000_000n)];
}
hrtime.bigint = () => BigInt(Math.round(native.now() * 1e6));

/** @param {number} fd */
function output(fd) {
  return Object.assign(new EventEmitter(), {
    fd,
    isTTY: false,
    writable: true,
    /**
     * @param {unknown} chunk
     * @param {any[]} rest An encoding, a callback, or both.
     */
    write(chunk, ...rest) {
      native.print(native.decodeUtf8(bytesOf(chunk, rest[0])));
      if (typeof rest.at(-1) === "function") nextTick(rest.at(-1));
      return true;
    },
  });
}

const process = Object.assign(new EventEmitter(), {
  arch: "wasm32",
  argv: [],
  cwd: () => "/",
  /**
   * @param {string | Error} warning
   * @param {string | { type?: string }} [kind]
   */
  emitWarning(warning, kind) {
    const name = (typeof kind === "string" ? kind : kind?.type) ?? "Warning";
    const error = typeof warning === "string" ? Object.assign(new Error(warning), { name }) : warning;
    native.print(`${describe(error)}\n`);
    nextTick(() => process.emit("warning", error));
  },
  /** @type {Record<string, string | undefined>} */
  env: {},
  execArgv: [],
  exit: (code = 0) => native.trap(describe(new Error(`it called process.exit(${code}); return or throw instead`))),
  hrtime,
  nextTick,
  platform: "wasi",
  stderr: output(2),
  stdout: output(1),
  title: "jobcell",
  uptime: () => native.now() / 1000,
  version: `v${NODE_VERSION}`,
  versions: { node: NODE_VERSION },
});

export default process;
