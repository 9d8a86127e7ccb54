// Which ES modules import which, and how far each has got.
//
// QuickJS corrupts its memory if it is asked to run a module that depends on one that it is still compiling or running,
// as `require` in a cycle would have it do. It does not say which those are, so they are tracked here.

import { native } from "./native.js";

/**
 * @typedef {object} Node
 * @property {"compiling" | "compiled" | "running" | "done"} stage
 * @property {Set<string>} imports
 * @property {number} serial
 * @property {boolean} [isStranded] It was compiled for a `require` that was refused, so it has no variables yet.
 * @property {() => Record<string, unknown>} [namespace]
 */

/** @type {Map<string, Node>} */
const nodes = new Map();
/** @type {Node[]} From the outermost in. */
const compiling = [];
/** @type {Node[]} Those that may still be on the stack. */
const started = [];
let lastSerial = 0;

/**
 * Has a module's code report when it starts and ends. Its lines keep their numbers.
 * @param {string} name
 * @param {string} code
 */
export function beginCompiling(name, code) {
  /** @type {Node} */
  const node = { stage: "compiling", imports: new Set(), serial: ++lastSerial };
  nodes.set(name, node);
  compiling.push(node);
  return `import.meta.reach("running");${code}\n;import.meta.reach("done");`;
}

/** @param {import("./native-types.js").Compiled | undefined} compiled It is `undefined` after a failure. */
export function endCompiling(compiled) {
  const node = /** @type {Node} */ (compiling.pop());
  Object.assign(node, { stage: "compiled", namespace: compiled?.namespace });
  if (compiled) Object.defineProperty(compiled.meta, "reach", { value: reach.bind(undefined, node) });
}

/**
 * @param {Node} node
 * @param {Node["stage"]} stage
 */
function reach(node, stage) {
  Object.assign(node, { stage, isStranded: false });
  // One that throws, or awaits, does not report its end, but has left the stack by the time that a microtask runs.
  if (stage === "running" && started.push(node) === 1) queueMicrotask(() => endAllAfter(0));
}

/** @param {number} count */
function endAllAfter(count) {
  for (const node of started.splice(count)) node.stage = "done";
}

/**
 * @param {string} name
 * @param {() => boolean} mayRun
 */
function run(name, mayRun) {
  const count = started.length;
  try {
    return native.importNow(name, mayRun);
  } finally {
    endAllAfter(count);
  }
}

/**
 * @param {string} importer
 * @param {string} name
 */
export function noteImport(importer, name) {
  const node = nodes.get(importer);
  // Later ones are dynamic, and nothing waits for those.
  if (node?.stage === "compiling") node.imports.add(name);
}

/**
 * Runs a module if that is safe, and gives its namespace. In a cycle, its variables are set once its own turn comes.
 * @param {string} path
 */
export function importNow(path) {
  const known = lastSerial;
  const all = run(path, () => canRun(path));
  if (all) return all;
  if (all === null) throw new Error(`${path} awaits at its top level, so use \`import\` for it`);
  for (const node of nodes.values()) if (node.serial > known) node.isStranded = true;
  const { isStranded, namespace } = /** @type {Node} */ (nodes.get(path));
  if (namespace && !isStranded && !dependsOn(path, "compiling")) return namespace();
  const error = new Error(`${path} is required in a cycle of imports; break that cycle, or use \`import\` for it`);
  throw Object.assign(error, { code: "ERR_REQUIRE_CYCLE_MODULE" });
}

/** Lets a module be run ahead of its turn, by running all that would have come before it. */
export function runEarlierImports() {
  for (const name of compiling.flatMap((node) => [...node.imports])) {
    if (nodes.get(name)?.stage === "compiled" && canRun(name)) run(name, () => true);
  }
}

/** @param {string} name */
function canRun(name) {
  return !dependsOn(name, "compiling") && !dependsOn(name, "running");
}

/**
 * Whether a module, or any that it imports, is at this stage.
 * @param {string} name
 * @param {Node["stage"]} stage
 */
function dependsOn(name, stage) {
  const reached = new Set([name]);
  for (const other of reached) {
    const node = nodes.get(other);
    if (node?.stage === stage) return true;
    for (const imported of node?.imports ?? []) reached.add(imported);
  }
  return false;
}
