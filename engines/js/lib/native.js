// The functions of the engine's Rust crate, which scripts do not see.

/** @type {import("./native-types.js").Native} */
export const native = Reflect.get(globalThis, "native");
Reflect.deleteProperty(globalThis, "native");
