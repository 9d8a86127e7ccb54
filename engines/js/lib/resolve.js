// Which module a specifier names.

import { native } from "./native.js";
import { APP, ENGINE, PACKAGES, shorten } from "./paths.js";

/** Stands for a file that a package's `browser` field leaves out. */
export const EMPTY = "empty:";
/** Each name without `node:`. Those that the sandbox has are the files of `node`. */
export const NODE_MODULES = new Set(
  `assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns domain events
  fs http http2 https inspector module net os path perf_hooks process punycode querystring readline repl stream
  string_decoder sys timers tls trace_events tty url util v8 vm wasi worker_threads zlib`.split(/\s+/),
);
/** The project's copy of the SDK is for its tests and its editor. Jobs use the engine's. */
const SDK_FILE = /^#jobcell(?:\/(.+))?$|^\..*\/jobcell-guest\/(.+)\.js$/;
const TYPESCRIPT_HELPERS = "@oxc-project/runtime/";

/**
 * @param {string} importer
 * @param {string} specifier
 * @param {boolean} isRequire
 * @returns {string} A path, or `EMPTY`.
 */
export function resolve(importer, specifier, isRequire) {
  const sdk = SDK_FILE.exec(specifier);
  // readable-stream asks for a package of this name, whose `nextTick` is a timer.
  const bare = specifier === "process/" ? "process" : specifier.replace(/^node:/, "");
  const isNodes = bare !== specifier || (NODE_MODULES.has(bare.split("/")[0]) && !bare.endsWith("/"));
  const inEngine = (/** @type {string} */ wanted) => find(`${ENGINE}package.json`, wanted, isRequire);
  const found =
    (sdk && inEngine(`./sdk/${sdk[1] ?? sdk[2] ?? "index"}.js`)) ||
    (isNodes && inEngine(`./lib/node/${bare}`)) ||
    (specifier.startsWith(TYPESCRIPT_HELPERS) && inEngine(specifier)) ||
    find(importer, bare.replace(/^file:\/\//, ""), isRequire);
  if (found) return found;
  const error = new Error(shorten(`${importer} ${explain(importer, specifier, isNodes)}`));
  throw Object.assign(error, { code: isRequire ? "MODULE_NOT_FOUND" : "ERR_MODULE_NOT_FOUND" });
}

/**
 * @param {string} importer
 * @param {string} specifier
 * @param {boolean} isRequire
 */
function find(importer, specifier, isRequire) {
  const { path, isEmpty, problem } = native.resolve(importer, specifier, isRequire);
  if (problem) throw new Error(shorten(`${importer} cannot import ${specifier}: ${problem}`));
  return isEmpty ? EMPTY : path;
}

/**
 * @param {string} importer
 * @param {string} specifier
 * @param {boolean} isNodes
 */
function explain(importer, specifier, isNodes) {
  if (isNodes) return `needs Node's ${specifier.replace(/^node:/, "")}, which the sandbox lacks`;
  if (importer.startsWith(APP) && !native.isFile(`${APP}package.json`)) {
    return `imports ${specifier}, but a single file is deployed alone; start a project with \`jobcell new\``;
  }
  if (!/^([./]|file:)/.test(specifier)) {
    return `imports ${specifier}, which is not installed; add it to "dependencies" in package.json`;
  }
  if (importer.startsWith(PACKAGES)) return `imports ${specifier}, which is not in its package`;
  const depth = importer.slice(APP.length).split("/").length - 1;
  const climbs = specifier.split("/").filter((name) => name === "..").length;
  return specifier.startsWith(".") && climbs <= depth
    ? `imports ${specifier}, which is not among the files that were deployed; check its name, and .jobcellignore`
    : `imports ${specifier}, which is outside the handler's folder; copy it in, or publish it as a package`;
}
