// Where a build reads and writes, from the project's folder.

import { fileURLToPath } from "node:url";

export const TOOLS = fileURLToPath(new URL(".", import.meta.url));
export const SDK = "jobcell-guest";
export const WORK = ".jobcell/js";
/** The bundle takes this file's name, by which the SDK knows its frames in a stack. */
export const ENTRY = `${WORK}/bundle.js`;
/** What the bundler, in jco's process, leaves for the build: the files that it read, and the source map. */
export const REPORT = `${WORK}/report.json`;
export const COMPONENT = `${WORK}/handler.wasm`;
