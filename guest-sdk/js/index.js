// What a handler imports, as `#jobcell`.

export { Discard, Retry, Snooze } from "./failure.js";
export { Job } from "./job.js";

/**
 * Runs one job, and may be async. What it returns is the job's result, as JSON. What it throws retries the job.
 * @template [Params=any]
 * @typedef {(params: Params, job: import("./job.js").Job) => unknown} Handler
 */

/**
 * A project's default export: the handler for each class. A trailing `*` matches a prefix.
 * @typedef {Record<string, Handler>} Handlers
 */
