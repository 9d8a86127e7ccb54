// Finds what a script imports from outside itself, up to the first of its statements that could affect an import.
// Those imports can be made ahead of the script, once for all its versions, with no change in what they do.

import { native } from "./native.js";
import { APP, ENGINE, PACKAGES } from "./paths.js";
import { resolve } from "./resolve.js";
import { codeOf } from "./sources.js";

/** @param {string} entry */
export function leadingImports(entry) {
  /** @type {Set<string>} */
  const found = new Set();

  /**
   * @param {string} path
   * @returns {boolean} Whether later imports are unaffected.
   */
  function visit(path) {
    if (found.has(path)) return true;
    found.add(path);
    if (!path.startsWith(APP) || !/\.[mc]?[jt]sx?$/.test(path)) return true;
    const { imports, requires, onlyDeclares } = native.outline(codeOf(path));
    return (
      imports.every((specifier) => visit(resolve(path, specifier, false))) &&
      requires.every((specifier) => visit(resolve(path, specifier, true))) &&
      onlyDeclares
    );
  }

  try {
    visit(APP + entry);
  } catch {
    // Loading the script will meet the same fault, and report it.
  }
  const within = (/** @type {string} */ folder) => [...found].filter((path) => path.startsWith(folder));
  return { fromPackages: within(PACKAGES), fromEngine: within(ENGINE) };
}
