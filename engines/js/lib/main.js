// What the Rust crate calls. It is the first module to load, so it can import only by relative paths until it has run.

import { leadingImports } from "./leading-imports.js";
import { forgetOutlines, requirePath } from "./modules.js";
import { native } from "./native.js";
import { APP } from "./paths.js";
import { sourceOf } from "./sources.js";
import { endTopLevel } from "./stage.js";
import { describe } from "./trace.js";

await import("./globals.js");
const { turn } = await import("./event-loop.js");
const { handle, serve } = await import("./jobs.js");

/** @param {string} path */
function load(path) {
  return sourceOf(path).run ? { default: defaultOf(requirePath(path)) } : import(path);
}

/** @param {any} exports */
function defaultOf(exports) {
  return exports?.__esModule ? exports.default : exports;
}

export const hooks = {
  leadingImports,
  /** @param {string[]} paths */
  async preload(paths) {
    try {
      for (const path of paths) await load(path);
      return true;
    } catch {
      return false;
    }
  },
  /** @param {string} entry */
  async load(entry) {
    try {
      serve((await load(APP + entry)).default);
      endTopLevel();
    } catch (thrown) {
      return describe(thrown);
    }
  },
  beforeSnapshot: forgetOutlines,
  handle,
  turn() {
    try {
      return turn();
    } catch (thrown) {
      hooks.uncaught(thrown);
    }
  },
  /** @param {unknown} thrown */
  uncaught: (thrown) => native.trap(`nothing caught ${describe(thrown)}`),
  /** @param {unknown} reason */
  unhandled: (reason) => native.print(`a promise was rejected, and nothing handled it: ${describe(reason)}\n`),
};
