/** @import { Host, JobRecord } from "./host.js" */
/** @import { Handler, Handlers } from "./index.js" */
import { Discard } from "./failure.js";
import { Job } from "./job.js";

/**
 * Makes the function that runs a job and gives its result as JSON text. Only an async handler makes it a promise.
 * The tables are built here so that they are in the component's snapshot, and no job pays for them.
 * @param {Handlers} handlers
 * @returns {(record: JobRecord, host: Host) => string | undefined | Promise<string | undefined>}
 */
export function router(handlers) {
  const routes = routesOf(handlers);
  const exact = new Map(routes);
  const prefixes = routes
    .filter(([pattern]) => pattern.endsWith("*"))
    .map(([pattern, handler]) => ({ prefix: pattern.slice(0, -1), handler }))
    .sort((a, b) => b.prefix.length - a.prefix.length);

  /** @param {string} jobClass */
  function search(jobClass) {
    const name = normal(jobClass);
    const handler = exact.get(name) ?? prefixes.find(({ prefix }) => name.startsWith(prefix))?.handler;
    if (handler) return handler;
    throw new Discard(`unknown class \`${jobClass}\`: the default export has \`${[...exact.keys()].join("`, `")}\``);
  }

  return (record, host) => {
    const handler = exact.get(record.jobClass) ?? search(record.jobClass);
    const result = /** @type {any} */ (handler(parseParams(record.params), new Job(record, host)));
    return typeof result?.then === "function" ? Promise.resolve(result).then(toJson) : toJson(result);
  };
}

/**
 * @param {Handlers} handlers
 * @returns {[string, Handler][]}
 */
function routesOf(handlers) {
  const entries = Object.entries(handlers ?? {});
  if (entries.length === 0) {
    throw new TypeError('the default export must give each class a function, as in `export default { "mail": send }`');
  }
  return entries.map(([pattern, handler]) => {
    if (typeof handler !== "function") throw new TypeError(`the handler for \`${pattern}\` is not a function`);
    return [normal(pattern), handler];
  });
}

/** @param {string} jobClass */
function normal(jobClass) {
  return jobClass.replace(/^\\+/, "");
}

/**
 * Producers spell "no params" in three ways (PHP's is `[]`), and a handler sees `{}` for each.
 * @param {string} json
 */
function parseParams(json) {
  const params = JSON.parse(json);
  return params === null || (params.length === 0 && Array.isArray(params)) ? {} : params;
}

/** @param {unknown} result */
function toJson(result) {
  if (result === undefined || result === null) return undefined;
  try {
    return JSON.stringify(result);
  } catch (cause) {
    throw new Discard("the result is not JSON", { cause });
  }
}
