import { createRequire } from "../modules.js";
import { APP } from "../paths.js";
import { NODE_MODULES } from "../resolve.js";

export default {
  builtinModules: [...NODE_MODULES],
  /** @param {string | URL} from */
  createRequire(from) {
    const path = `${from}`.replace(/^file:\/\//, "");
    return createRequire(path.startsWith("/jobcell/") ? path.replace(/\/$/, "/package.json") : `${APP}package.json`);
  },
  isBuiltin: (/** @type {string} */ name) => NODE_MODULES.has(name.replace(/^node:/, "").split("/")[0]),
};
