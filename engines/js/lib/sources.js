// A module's file as JavaScript, and what kind of module that is.

import { native } from "./native.js";
import { APP } from "./paths.js";
import { EMPTY } from "./resolve.js";

/**
 * @typedef {(this: unknown, ...scope: unknown[]) => void} CommonJs
 * @typedef {{ run: CommonJs } | { run?: undefined, code?: string }} Source An ES module has no `run`.
 */

/** @type {Map<string, Source>} */
const sources = new Map();
/** @type {Map<string, Uint32Array>} For the files that were transpiled. */
const origins = new Map();
/** @type {Map<string, boolean>} By folder. */
const modulePackages = new Map();

/** @param {string} path */
export function sourceOf(path) {
  const source = sources.get(path) ?? classify(path);
  sources.set(path, source);
  return source;
}

/**
 * The text is kept only until the module has been compiled.
 * @param {string} path
 */
export function takeCode(path) {
  const source = /** @type {{ code?: string }} */ (sourceOf(path));
  const code = source.code ?? codeOf(path);
  source.code = undefined;
  // Bundlers let a script's own ES modules call `require`.
  const needsRequire =
    path.startsWith(APP) && /\brequire\(/.test(code) && !/\b(const|let|var|function|as) require\b/.test(code);
  return needsRequire ? `${code}\nfunction require(name) { return import.meta.require(name); }` : code;
}

/** @param {string} path */
export function codeOf(path) {
  const text = native.readText(path).replace(/^#!/, "//");
  if (!/\.([mc]?ts|[jt]sx)$/.test(path)) return text;
  const transpiled = native.transpile(path, text);
  origins.set(path, transpiled.origins);
  return transpiled.code;
}

/**
 * As in Node, a file that does not say is CommonJS if it can be.
 * @param {string} path
 * @returns {Source}
 */
function classify(path) {
  if (path === EMPTY) return data(() => ({}));
  if (path.endsWith(".json")) return data(() => parseJson(path));
  if (!/\.[mc]?[jt]sx?$|\/[^./]*$/.test(path)) return data(() => native.readText(path));
  const code = codeOf(path);
  const mustBeCommonJs = /\.c[jt]s$/.test(path);
  if (!mustBeCommonJs && saysItIsEsm(path) && !/\bmodule\.exports\b/.test(code)) return { code };
  try {
    const wrapped = `(function (exports, require, module, __filename, __dirname) {${code}\n})`;
    return { run: /** @type {CommonJs} */ (native.evaluate(wrapped, path)) };
  } catch (error) {
    if (mustBeCommonJs || !/\b(import|export|await)\b/.test(code)) throw error;
    return { code };
  }
}

/** @param {string} path */
export function saysItIsEsm(path) {
  return /\.m[jt]s$/.test(path) || (path.startsWith("/") && isInModulePackage(path));
}

/**
 * Whether the nearest package.json has `"type": "module"`.
 * @param {string} path
 * @returns {boolean}
 */
function isInModulePackage(path) {
  const folder = path.slice(0, path.lastIndexOf("/"));
  if (folder === "" || folder.endsWith("/node_modules")) return false;
  const file = `${folder}/package.json`;
  const answer =
    modulePackages.get(folder) ??
    (native.isFile(file) ? parseJson(file)?.type === "module" : isInModulePackage(folder));
  modulePackages.set(folder, answer);
  return answer;
}

/**
 * @param {() => unknown} read
 * @returns {Source}
 */
function data(read) {
  return { run: (_exports, _require, module) => void Object.assign(Object(module), { exports: read() }) };
}

/** @param {string} path */
function parseJson(path) {
  try {
    return JSON.parse(native.readText(path));
  } catch (error) {
    throw new SyntaxError(`${path} is not JSON: ${/** @type {Error} */ (error).message}`);
  }
}

/**
 * The line of the file as it was written.
 * @param {string} path
 * @param {number} line
 * @param {number} column
 */
export function originalLine(path, line, column) {
  const stretches = origins.get(path) ?? [];
  let original = line;
  for (let at = 0; stretches[at] <= line; at += 3) {
    const isFirstOnLine = stretches[at - 3] !== line;
    if (stretches[at] < line || isFirstOnLine || stretches[at + 1] <= column) original = stretches[at + 2];
  }
  return original;
}
