import { inspect } from "../inspect.js";
import { isDeepEqual, isLooselyEqual } from "../node-support/deep-equal.js";
import { checkCallback } from "../web/timers.js";

/** @typedef {string | Error | undefined} Message */

class AssertionError extends Error {
  /** @param {{ message?: string, actual?: unknown, expected?: unknown, operator?: string }} details */
  constructor({ message, actual, expected, operator }) {
    super(message ?? `${show(actual)} ${operator} ${show(expected)}`);
    Object.assign(this, { generatedMessage: message === undefined, code: "ERR_ASSERTION", actual, expected, operator });
  }

  get name() {
    return "AssertionError";
  }

  set name(value) {
    Object.defineProperty(this, "name", { value, writable: true, configurable: true });
  }
}

/** @param {unknown} value */
function show(value) {
  return inspect(value, { depth: 8 });
}

/**
 * @param {Message} message
 * @param {string} usual
 * @param {{ actual?: unknown, expected?: unknown, operator: string }} details
 * @returns {never}
 */
function raise(message, usual, details) {
  if (message instanceof Error) throw message;
  const error = new AssertionError({ ...details, message: message ?? usual });
  throw Object.assign(error, { generatedMessage: message === undefined });
}

/**
 * @param {string} operator
 * @param {string} relation
 * @param {(actual: any, expected: any) => boolean} holds
 * @returns {(actual: unknown, expected: unknown, message?: Message) => void}
 */
function comparison(operator, relation, holds) {
  return (actual, expected, message) => {
    if (holds(actual, expected)) return;
    raise(message, `expected ${show(actual)} ${relation} ${show(expected)}`, { actual, expected, operator });
  };
}

/**
 * @param {unknown} actual
 * @param {Message} [message]
 */
function ok(actual, message) {
  if (!actual) raise(message, `expected ${show(actual)} to be truthy`, { actual, expected: true, operator: "==" });
}

/**
 * @param {any} error
 * @param {any} expected A class, a pattern, a test, or some properties.
 */
function fits(error, expected) {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === "function") {
    if (expected.prototype && error instanceof expected) return true;
    return expected !== Error && !(expected.prototype instanceof Error) && expected(error) === true;
  }
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ["name", "message"] : [])];
  return keys.every((key) => {
    const [found, wanted] = [error?.[key], expected[key]];
    return typeof found === "string" && wanted instanceof RegExp
      ? wanted.test(found)
      : isDeepEqual(found, wanted, true);
  });
}

/**
 * @param {string} operator
 * @param {unknown[]} thrown Empty if nothing was.
 * @param {any[]} rest What is expected, a message, or both.
 */
function expectError(operator, thrown, rest) {
  const [[actual], [expected, message]] = [thrown, typeof rest[0] === "string" ? [undefined, ...rest] : rest];
  if (thrown.length === 0) raise(message, "expected an error, and there was none", { expected, operator });
  if (expected && !fits(actual, expected)) {
    raise(message, `expected an error like ${show(expected)}, and not ${actual}`, { actual, expected, operator });
  }
}

/**
 * @param {string} operator
 * @param {unknown[]} thrown
 * @param {any[]} rest
 */
function expectNoError(operator, thrown, rest) {
  const [[actual], [expected, message]] = [thrown, typeof rest[0] === "string" ? [undefined, ...rest] : rest];
  if (thrown.length === 0) return;
  if (expected && !fits(actual, expected)) throw actual;
  raise(message, `expected no error, and not ${actual}`, { actual, expected, operator });
}

/** @param {() => unknown} work */
function thrownBy(work) {
  checkCallback(work);
  try {
    work();
    return [];
  } catch (error) {
    return [error];
  }
}

/** @param {Promise<unknown> | (() => Promise<unknown>)} work */
function rejectionOf(work) {
  return (typeof work === "function" ? work() : work).then(
    () => [],
    (error) => [error],
  );
}

const common = {
  AssertionError,
  ok,
  strictEqual: comparison("strictEqual", "to be", Object.is),
  notStrictEqual: comparison("notStrictEqual", "not to be", (a, b) => !Object.is(a, b)),
  deepStrictEqual: comparison("deepStrictEqual", "to deeply equal", (a, b) => isDeepEqual(a, b, true)),
  notDeepStrictEqual: comparison("notDeepStrictEqual", "not to deeply equal", (a, b) => !isDeepEqual(a, b, true)),
  match: comparison("match", "to match", (text, pattern) => typeof text === "string" && pattern.test(text)),
  doesNotMatch: comparison(
    "doesNotMatch",
    "not to match",
    (text, pattern) => typeof text === "string" && !pattern.test(text),
  ),
  fail: (/** @type {Message} */ message) => raise(message, "Failed", { operator: "fail" }),
  /** @param {any} actual */
  ifError(actual) {
    if (actual === null || actual === undefined) return;
    raise(undefined, `expected no error, and not ${actual}`, { actual, expected: null, operator: "ifError" });
  },
  /** @type {(work: () => unknown, ...rest: unknown[]) => void} */
  throws: (work, ...rest) => expectError("throws", thrownBy(work), rest),
  /** @type {(work: () => unknown, ...rest: unknown[]) => void} */
  doesNotThrow: (work, ...rest) => expectNoError("doesNotThrow", thrownBy(work), rest),
  /** @type {(work: Promise<unknown>, ...rest: unknown[]) => Promise<void>} */
  rejects: async (work, ...rest) => expectError("rejects", await rejectionOf(work), rest),
  /** @type {(work: Promise<unknown>, ...rest: unknown[]) => Promise<void>} */
  doesNotReject: async (work, ...rest) => expectNoError("doesNotReject", await rejectionOf(work), rest),
};

const strict = Object.assign(ok.bind(undefined), common, {
  equal: common.strictEqual,
  notEqual: common.notStrictEqual,
  deepEqual: common.deepStrictEqual,
  notDeepEqual: common.notDeepStrictEqual,
});

export default Object.assign(ok, common, {
  equal: comparison("==", "to equal", isLooselyEqual),
  notEqual: comparison("!=", "not to equal", (a, b) => !isLooselyEqual(a, b)),
  deepEqual: comparison("deepEqual", "to be like", (a, b) => isDeepEqual(a, b, false)),
  notDeepEqual: comparison("notDeepEqual", "not to be like", (a, b) => !isDeepEqual(a, b, false)),
  strict: Object.assign(strict, { strict }),
});
