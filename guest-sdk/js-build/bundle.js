// What jobcell adds to jco's configuration of Rolldown.

import { existsSync, realpathSync, writeFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { relative, resolve } from "node:path";
import { REPORT, SDK, TOOLS, WORK } from "./paths.js";

/** Workers do offer sockets, but jco fails to link them into this engine. */
const OFFERED = /^(jobcell:|wasi:(?!sockets))/;
const PLACEHOLDER = '"jobcell:origins"';

export default {
  external: [/^jobcell:/],
  // jco's default would turn async functions into generators, and lose their frames.
  transform: { target: "es2024" },
  // The sandbox is closer to a browser than to Node.
  resolve: {
    conditionNames: ["workerd", "worker", "browser", "default"],
    mainFields: ["browser", "module", "main"],
    aliasFields: [["browser"]],
  },
  output: { sourcemap: "hidden", sourcemapExcludeSources: true, sourcemapPathTransform: fromProject },
  plugins: [{ name: "jobcell", options: keepLines, generateBundle }],
};

/**
 * jco rewrites regular expressions that the engine lacks with no source map, which would lose every place in the file.
 * The lines stay where they were, and `map: null` says so.
 * @param {{ plugins: any[] }} options
 */
function keepLines({ plugins }) {
  for (const plugin of plugins.flat().filter(({ name }) => name.startsWith("jco-"))) {
    const { transform } = plugin;
    plugin.transform = (/** @type {unknown[]} */ ...args) => {
      const code = transform(...args);
      return code && { code, map: null };
    };
  }
}

/**
 * @this {{ getModuleIds(): Iterable<string> }}
 * @param {unknown} _options
 * @param {Record<string, any>} bundle
 */
function generateBundle(_options, bundle) {
  const chunk = Object.values(bundle).find(({ type }) => type === "chunk");
  // jco refuses any second file.
  delete bundle[chunk.sourcemapFileName];

  const lacking = chunk.imports.filter((/** @type {string} */ name) => !OFFERED.test(name));
  if (lacking.length > 0) throw new Error([...new Set(lacking.map(lack))].join("\n"));

  const map = JSON.parse(chunk.map.toString());
  const modules = [...this.getModuleIds()].filter((id) => !isGlue(id, [TOOLS, resolve(WORK)]) && existsSync(id));
  writeFileSync(REPORT, JSON.stringify({ modules, map }));
  const text = JSON.stringify(JSON.stringify(origins(chunk.code, map)));
  chunk.code = chunk.code.replace(PLACEHOLDER, () => text);
}

/** @param {string} name An import that the component cannot have. */
function lack(name) {
  const [, builtin] = /^(?:jco:node\/|node:|wasi:)([^@/]+)/.exec(name) ?? [];
  return builtin
    ? `the handler or one of its packages needs Node's ${builtin}, which the sandbox lacks`
    : `${name} is not installed; add it to package.json`;
}

/**
 * The table that the SDK's trace.js reads: a source map cut down to lines, so that a failing job need not decode one.
 * @param {string} code
 * @param {import("node:module").SourceMapPayload} payload
 */
function origins(code, payload) {
  const map = new SourceMap(payload);
  const glue = [TOOLS, resolve(WORK), realpathSync(SDK)];
  const files = payload.sources.filter((file) => !isGlue(resolve(file), glue) && existsSync(file));
  const indexes = new Map(files.map((file, index) => [file, index]));
  const lines = code.split("\n").map((text, line) => {
    const stretches = [];
    let last = "";
    for (const { index: column } of text.matchAll(/[\w$]+/g)) {
      const entry = map.findEntry(line, column);
      if (!("generatedLine" in entry) || entry.generatedLine !== line) continue;
      const file = indexes.get(entry.originalSource);
      const origin = file === undefined ? "" : `${file},${entry.originalLine + 1}`;
      if (origin !== last) stretches.push(`${column},${origin}`);
      last = origin;
    }
    return stretches.join(";");
  });
  return { files, lines };
}

/**
 * @param {string} file
 * @param {string[]} folders
 */
function isGlue(file, folders) {
  return folders.some((folder) => !relative(folder, file).startsWith(".."));
}

/**
 * @param {string} source
 * @param {string} mapFile
 */
function fromProject(source, mapFile) {
  return relative(".", resolve(mapFile, "..", source));
}
