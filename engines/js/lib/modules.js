// Loads modules as Node does, and lets ES modules and CommonJS import each other as bundlers do.
//
// QuickJS knows only ES modules. One that imports CommonJS gets a facade, which exports the names that it asks for.

import { beginCompiling, endCompiling, importNow, noteImport, runEarlierImports } from "./module-graph.js";
import { native } from "./native.js";
import { APP, ENGINE } from "./paths.js";
import { resolve } from "./resolve.js";
import { codeOf, saysItIsEsm, sourceOf, takeCode } from "./sources.js";

/**
 * @typedef {{ path: string, names: string[], defaultIsExports: boolean }} Facade
 * @typedef {{ exports: any, loaded: boolean }} Module
 */

const FACADE = "facade:";
const TEXT = "text:";
/** @type {Map<string, Module>} */
const loaded = new Map();
/** @type {Map<Module, (() => void)[]>} For the facades that were filled in a cycle, before their module had ended. */
const refills = new Map();
/** @type {Map<string, import("./native-types.js").Outline>} Of the modules that have needed a facade. */
const outlines = new Map();

/** @param {string} importer */
export function createRequire(importer) {
  /** @param {string} specifier */
  function require(specifier) {
    // Some packages require their own files anew in each call, and to resolve them would cost a job far more than this.
    const likely = specifier.startsWith(".") && likelyPath(importer, specifier);
    return requirePath(likely && loaded.has(likely) ? likely : resolve(importer, specifier, true));
  }
  return Object.assign(require, { resolve: (/** @type {string} */ name) => resolve(importer, name, true), cache: {} });
}

/**
 * The first path that the resolver would try.
 * @param {string} importer
 * @param {string} specifier
 */
function likelyPath(importer, specifier) {
  const [, dots = "", rest] = /^((?:\.\.?\/)*)(.*)/.exec(specifier) ?? [];
  const folder = dots.split("../").reduce(folderOf, importer);
  return `${folder}/${rest}${/\.(c?js|json)$/.test(rest) ? "" : ".js"}`;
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
  for (const refill of refills.get(module) ?? []) refill();
  refills.delete(module);
  return module.exports;
}

/** @param {string} path */
function requireEsModule(path) {
  const all = importNow(path);
  if (isNodes(path)) return all.default;
  if (!("default" in all)) return all;
  // Code that was compiled to CommonJS looks for this mark before it takes `default`.
  const marked = Object.defineProperty({}, "__esModule", { value: true });
  for (const name of Object.getOwnPropertyNames(all)) {
    if (name !== "__esModule") Object.defineProperty(marked, name, { get: () => all[name], enumerable: true });
  }
  return marked;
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
 * @param {string | undefined} type As in `with { type: "json" }`.
 */
function moduleName(importer, specifier, type) {
  if (importer.startsWith("require:")) return specifier;
  // Code from `eval` has no path.
  const from = importer.startsWith("/") ? importer : `${APP}package.json`;
  const path = resolve(from, specifier, false);
  if (type === "text") return TEXT + path;
  if (type && !(type === "json" && path.endsWith(".json"))) {
    throw new TypeError(
      `${importer} cannot import ${specifier} as ${type}; a type is "text", or "json" for a .json file`,
    );
  }
  const isOwnPart = isNodes(path) && from.startsWith(ENGINE) && specifier.startsWith(".");
  if (!sourceOf(path).run && (!isNodes(path) || isOwnPart)) return path;

  const { imports, names: taken } = from === importer ? outlineOf(importer) : native.outline("");
  let names = taken.flatMap(([of, name]) => (of === specifier ? name : []));
  if (isNodes(path) && from.startsWith(APP)) refuseLacking(names, path, importer, specifier);
  // `import *` and `import()` take all its names, which are known only by running it.
  if (names.includes("*") || !imports.includes(specifier)) {
    if (!loaded.has(path) && !isNodes(path)) runEarlierImports();
    names = Object.keys(Object(requirePath(path)));
  }
  /** @type {Facade} */
  const facade = {
    path,
    names: [...new Set(names)].filter((name) => name !== "default" && name.isWellFormed()).sort(),
    defaultIsExports: saysItIsEsm(importer) || isNodes(path),
  };
  return FACADE + JSON.stringify(facade);
}

/**
 * Packages get `undefined` instead, since they often import more than they will use.
 * @param {string[]} names
 * @param {string} path
 * @param {string} importer
 * @param {string} specifier
 */
function refuseLacking(names, path, importer, specifier) {
  const all = requirePath(path);
  const has = (/** @type {string} */ name) => name in all && !all[name]?.isLacking;
  const lacking = names.filter((name) => name !== "default" && name !== "*" && !has(name));
  if (lacking.length > 0) {
    throw new SyntaxError(`${importer} needs ${lacking.join(", ")} from ${specifier}, which the sandbox lacks`);
  }
}

/** @param {string} importer */
function outlineOf(importer) {
  const outline = outlines.get(importer) ?? native.outline(codeOf(importer));
  outlines.set(importer, outline);
  return outline;
}

/** @param {Facade} facade */
function facadeCode({ path, names, defaultIsExports }) {
  const values = names.map((name) => `all?.[${JSON.stringify(name)}]`);
  values.push(defaultIsExports ? "all" : "all?.__esModule ? all.default : all");
  const exported = [...names, "default"].map((name, n) => `let v${n}; export { v${n} as ${JSON.stringify(name)} };`);
  const filled = values.map((value, n) => `v${n} = ${value};`);
  return `${exported.join("")} import.meta.fill(${JSON.stringify(path)}, (all) => { ${filled.join("")} });`;
}

/**
 * @param {string} path
 * @param {(exports: unknown) => void} assign
 */
function fill(path, assign) {
  assign(requirePath(path));
  const module = /** @type {Module} */ (loaded.get(path));
  if (!module.loaded) refills.set(module, [...(refills.get(module) ?? []), () => assign(module.exports)]);
}

/** @param {string} name */
function codeFor(name) {
  if (name.startsWith(FACADE)) return facadeCode(JSON.parse(name.slice(FACADE.length)));
  if (name.startsWith(TEXT)) return `export default ${JSON.stringify(native.readText(name.slice(TEXT.length)))}`;
  return takeCode(name);
}

/** @param {string} name */
function metaFor(name) {
  if (name.startsWith(FACADE)) return { fill };
  return {
    url: `file://${name}`,
    filename: name,
    dirname: folderOf(name),
    resolve: (/** @type {string} */ specifier) => `file://${resolve(name, specifier, false)}`,
    ...(name.startsWith(APP) && { require: createRequire(name) }),
  };
}

export function forgetOutlines() {
  outlines.clear();
}

native.setModuleHooks({
  resolve(importer, specifier, type) {
    const name = moduleName(importer, specifier, type);
    noteImport(importer, name);
    return name;
  },
  source: (name) => beginCompiling(name, codeFor(name)),
  compiled(name, compiled) {
    endCompiling(compiled);
    if (compiled) Object.assign(compiled.meta, metaFor(name));
  },
});
