// The worker, as the component's imports offer it.
//
// jco's bindings live in a realm of their own, where `instanceof` fails on the errors and the bytes that they make.
// Both are made anew here.

/** @import { Bucket, Host } from "./host.js" */
import { checkpoint, log, progress, push, pushBatch, saveCheckpoint } from "jobcell:job/context@0.1.0";
import { get as setting } from "wasi:config/store@0.2.0-rc.1";
import { increment } from "wasi:keyvalue/atomics@0.2.0-draft";
import { open } from "wasi:keyvalue/store@0.2.0-draft";

/** @type {Bucket | undefined} */
let handle;
const opened = () => (handle ??= open("default"));

/** @type {Bucket} */
const bucket = {
  get: checked((key) => {
    const bytes = opened().get(key);
    return bytes && new Uint8Array(bytes);
  }),
  set: checked((key, value) => opened().set(key, value)),
  delete: checked((key) => opened().delete(key)),
  exists: checked((key) => opened().exists(key)),
  listKeys: checked((cursor) => opened().listKeys(cursor)),
};

/** @type {Host} */
export const host = {
  log: checked(log),
  progress: checked(progress),
  checkpoint,
  saveCheckpoint,
  push: checked(push),
  pushBatch: checked(pushBatch),
  setting: checked(setting),
  bucket,
  increment: checked((key, delta) => increment(opened(), key, delta)),
};

/**
 * @template {unknown[]} Args
 * @template Value
 * @param {(...args: Args) => Value} call
 * @returns {(...args: Args) => Value}
 */
function checked(call) {
  return (...args) => {
    try {
      return call(...args);
    } catch (/** @type {any} */ { payload, message }) {
      // The payload is the WIT's error: a string or a variant. With none, the bindings refused an argument.
      throw payload === undefined ? new TypeError(message) : new Error(payload.val ?? payload.tag ?? payload);
    }
  };
}
