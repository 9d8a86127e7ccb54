// Loads modules as Node does, and lets ES modules and CommonJS import each other as bundlers do.
//
// QuickJS knows only ES modules. One that imports CommonJS gets a facade, which exports the names that it asks for.

import { native } from "./native.js";
import { APP, ENGINE } from "./paths.js";
import { resolve } from "./resolve.js";
import { codeOf, saysItIsEsm, sourceOf, takeCode } from "./sources.js";

/** @typedef {{ path: string, names: string[], defaultIsExports: boolean }} Facade */

const FACADE = "facade:";
/** @type {Map<string, { exports: any }>} */
const loaded = new Map();
/** @type {Map<string, import("./native-types.js").Outline>} Of the modules that have needed a facade. */
const outlines = new Map();

/** @param {string} importer */
export function createRequire(importer) {
  const require = (/** @type {string} */ specifier) => requirePath(resolve(importer, specifier, true));
  return Object.assign(require, { resolve: (/** @type {string} */ name) => resolve(importer, name, true), cache: {} });
}

/**
 * @param {string} path
 * @returns {any}
 */
export function requirePath(path) {
  const known = loaded.get(path);
  if (known) return known.exports;
  const { run } = sourceOf(path);
  const module = { id: path, filename: path, exports: run ? {} : requireEsModule(path), loaded: false };
  loaded.set(path, module);
  try {
    run?.call(module.exports, module.exports, createRequire(path), module, path, folderOf(path));
  } catch (error) {
    loaded.delete(path);
    throw error;
  }
  module.loaded = true;
  return module.exports;
}

/** @param {string} path */
function requireEsModule(path) {
  const all = native.importNow(path);
  if (isNodes(path)) return all.default;
  // Code that was compiled to CommonJS looks for this mark before it takes `default`.
  return "default" in all ? Object.defineProperty({ ...all }, "__esModule", { value: true }) : all;
}

/**
 * Each file of `node` exports the whole of one of Node's modules as its default.
 * @param {string} path
 */
function isNodes(path) {
  return path.startsWith(`${ENGINE}lib/node/`);
}

/** @param {string} path */
function folderOf(path) {
  return path.slice(0, path.lastIndexOf("/"));
}

/**
 * @param {string} importer
 * @param {string} specifier
 */
function moduleName(importer, specifier) {
  if (importer.startsWith("require:")) return specifier;
  // Code from `eval` has no path.
  const from = importer.startsWith("/") ? importer : `${APP}package.json`;
  const path = resolve(from, specifier, false);
  const isOwnPart = isNodes(path) && from.startsWith(ENGINE) && specifier.startsWith(".");
  if (!sourceOf(path).run && (!isNodes(path) || isOwnPart)) return path;

  const { imports, names: taken } = from === importer ? outlineOf(importer) : native.outline("");
  let names = taken.flatMap(([of, name]) => (of === specifier ? name : []));
  // `import *` and `import()` take all its names, which are known only by running it.
  if (names.includes("*") || !imports.includes(specifier)) names = Object.keys(Object(requirePath(path)));
  /** @type {Facade} */
  const facade = {
    path,
    names: [...new Set(names)].filter((name) => name !== "default" && name.isWellFormed()).sort(),
    defaultIsExports: saysItIsEsm(importer),
  };
  return FACADE + JSON.stringify(facade);
}

/** @param {string} importer */
function outlineOf(importer) {
  const outline = outlines.get(importer) ?? native.outline(codeOf(importer));
  outlines.set(importer, outline);
  return outline;
}

/** @param {Facade} facade */
function facadeCode({ path, names, defaultIsExports }) {
  const exported = names.map((name, n) => {
    const quoted = JSON.stringify(name);
    return `const v${n} = all?.[${quoted}]; export { v${n} as ${quoted} };`;
  });
  const byDefault = defaultIsExports ? "all" : "all?.__esModule ? all.default : all";
  return `const all = import.meta.requirePath(${JSON.stringify(path)}); export default ${byDefault}; ${exported.join("")}`;
}

export function forgetOutlines() {
  outlines.clear();
}

native.setModuleHooks({
  resolve: moduleName,
  source: (name) => (name.startsWith(FACADE) ? facadeCode(JSON.parse(name.slice(FACADE.length))) : takeCode(name)),
  meta(name, meta) {
    if (name.startsWith(FACADE)) {
      meta.requirePath = requirePath;
      return;
    }
    meta.url = `file://${name}`;
    meta.filename = name;
    meta.dirname = folderOf(name);
    meta.resolve = (/** @type {string} */ specifier) => `file://${resolve(name, specifier, false)}`;
    if (name.startsWith(APP)) meta.require = createRequire(name);
  },
});
