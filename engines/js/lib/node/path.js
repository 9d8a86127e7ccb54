import path from "path-browserify";

Reflect.deleteProperty(path, "win32");

export default Object.assign(path, { toNamespacedPath: (/** @type {string} */ name) => name });
