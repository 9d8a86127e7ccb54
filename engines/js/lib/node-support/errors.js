// Errors with the codes that Node gives them.

/**
 * @param {ErrorConstructor} Type
 * @param {string} code
 * @param {string} message
 */
export function coded(Type, code, message) {
  return Object.assign(new Type(message), { code });
}

/** @param {{ reason?: unknown }} signal */
export function abortError({ reason }) {
  return Object.assign(new Error("The operation was aborted", { cause: reason }), {
    name: "AbortError",
    code: "ABORT_ERR",
  });
}

/**
 * @param {unknown} value
 * @param {string} name
 * @returns {number}
 */
export function checkInteger(value, name, least = 0, most = 2 ** 31 - 1) {
  if (typeof value !== "number") throw coded(TypeError, "ERR_INVALID_ARG_TYPE", `${name} must be a number`);
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw coded(
    RangeError,
    "ERR_OUT_OF_RANGE",
    `${name} must be a whole number from ${least} to ${most}, and not ${value}`,
  );
}
