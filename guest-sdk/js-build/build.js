// Builds the project in the current folder into a component. `jobcell build` runs it, once jco is installed beside it.
//
// It uses jco's StarlingMonkey engine, which has `fetch`, streams, timers and `crypto` of its own. QuickJS starts
// faster, but has none of them, and freezes `Math.random` into the snapshot.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { join, relative } from "node:path";
import { COMPONENT, ENTRY, REPORT, SDK, TOOLS, WORK } from "./paths.js";
import { unlessFresh } from "./stamp.js";
import { copyWit } from "./wit.js";

const OTHER_MANAGERS = ["pnpm-lock.yaml", "yarn.lock", "bun.lock"];

try {
  const manifest = readManifest();
  installPackages(manifest);
  unlessFresh(COMPONENT, () => componentize(manifest));
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}

/** @returns {{ main?: string, dependencies?: object, devDependencies?: object }} */
function readManifest() {
  try {
    return JSON.parse(readFileSync("package.json", "utf8"));
  } catch (error) {
    throw new Error(`cannot read package.json: ${error}`);
  }
}

/** @param {ReturnType<typeof readManifest>} manifest */
function installPackages({ dependencies, devDependencies }) {
  if (Object.keys({ ...dependencies, ...devDependencies }).length === 0 || OTHER_MANAGERS.some(existsSync)) return;
  unlessFresh("node_modules", () => {
    // Install scripts build native code, which cannot go into a component.
    const npm = spawnSync("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund"], { stdio: "inherit" });
    if (npm.status !== 0) throw new Error("npm cannot install the packages in package.json");
    return { read: ["package.json"], wrote: ["package-lock.json"] };
  });
}

/** @param {ReturnType<typeof readManifest>} manifest */
function componentize({ main }) {
  if (!main || !existsSync(main)) {
    throw new Error(`"main" in package.json must name the file that exports the handlers, but is ${main}`);
  }
  if (!existsSync(SDK)) throw new Error(`there is no ${SDK} folder; copy it from a project made by \`jobcell new\``);
  console.error(`Compiling ${main}`);
  const from = (/** @type {string} */ path) => JSON.stringify(relative(WORK, path));
  const entry = [
    `import { serve } from ${from(join(SDK, "component.js"))};`,
    `import handlers from ${from(main)};`,
    "export const run = serve(handlers);",
  ];
  writeFileSync(ENTRY, entry.join("\n"));

  const [wit, draft] = [join(WORK, "wit"), join(WORK, "draft.wasm")];
  const interfaces = copyWit(join(SDK, "wit"), wit);
  rmSync(REPORT, { force: true });

  const command = [
    [join(TOOLS, "node_modules/@bytecodealliance/jco/dist/jco.js"), "componentize", ENTRY, "--out", draft],
    ["--bundle", "--bundle-config", join(TOOLS, "bundle.js")],
    ["--wit", wit, "--world-name", "capable-handler", "--disable", "fetch-event"],
  ];
  const jco = spawnSync(process.execPath, command.flat(), { encoding: "utf8", maxBuffer: Infinity });
  const report = existsSync(REPORT) ? JSON.parse(readFileSync(REPORT, "utf8")) : undefined;
  // Its notes on the copy of the WIT ask for a commit that is not wanted.
  const said = (jco.stderr ?? "").replace(/^.*Jco added .*\n/gm, "");
  if (jco.status !== 0) throw new Error(explain(said || `jco ended with ${jco.signal ?? jco.error}`, report));
  process.stderr.write(said);
  renameSync(draft, COMPONENT);

  const tools = ["package-lock.json", "build.js", "bundle.js", "wit.js"].map((file) => join(TOOLS, file));
  return { read: [...report.modules, ...interfaces, ...tools, "package.json", "tsconfig.json"] };
}

/**
 * jco's complaint, less jco's own stack, and with places in the source rather than in the bundle.
 * @param {string} complaint
 * @param {{ map: import("node:module").SourceMapPayload }} [report]
 */
function explain(complaint, report) {
  const [, unavailable] = /unknown imported function: '([^@']+)/.exec(complaint) ?? [];
  if (unavailable) {
    return `top-level code runs during the build, where there is no ${unavailable}; move that call into a handler`;
  }
  const map = report && new SourceMap(report.map);
  return complaint
    .replace(/^( +at .*| +errors: .*|})\n?/gm, "")
    .replace(/^.*Failed to initialize component.*/m, "top-level code, which runs during the build, failed:")
    .replace(/[^\s@]*bundle\.js:(\d+):(\d+)/g, (place, line, column) => {
      const origin = map?.findOrigin(Number(line), Number(column));
      return origin && "fileName" in origin ? `${origin.fileName}:${origin.lineNumber}` : place;
    })
    .trim();
}
