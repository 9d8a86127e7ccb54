// There is only the one context.

import { native } from "../native.js";

/**
 * @param {string} code
 * @param {string | { filename?: string }} [options]
 */
function runInThisContext(code, options) {
  const filename = typeof options === "string" ? options : options?.filename;
  return native.evaluate(code, filename ?? "evalmachine.<anonymous>");
}

export default { runInThisContext };
