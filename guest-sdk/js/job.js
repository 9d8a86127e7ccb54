/** @import { FollowUpRecord, Host, JobRecord, Level } from "./host.js" */
import { milliseconds } from "./failure.js";
import { count, Store } from "./store.js";

/**
 * @typedef {object} PushOptions
 * @property {number} [delayMs] Counted from this job's ack.
 * @property {string} [unique] Adds nothing while a job that this handler pushed with this key is waiting or running.
 */

/** @typedef {PushOptions & { class: string, params?: object }} FollowUp */

/** One attempt at one job, and all that it can ask of the worker. No method returns a promise. */
export class Job {
  #record;
  #host;

  /**
   * @param {JobRecord} record
   * @param {Host} host
   */
  constructor(record, host) {
    this.#record = record;
    this.#host = host;
  }

  /** The same on every attempt, so it can serve as an idempotency key. */
  get uid() {
    return this.#record.uid;
  }

  get class() {
    return this.#record.jobClass;
  }

  /** JSON text, byte for byte as the producer wrote it; `null` if it wrote none. */
  get rawParams() {
    return this.#record.params;
  }

  /** 1 on the first attempt. */
  get attempt() {
    return this.#record.attempt;
  }

  get maxAttempts() {
    return this.#record.maxAttempts;
  }

  /** The handler's own keys and values, shared by all of its jobs. */
  get store() {
    return new Store(this.#host);
  }

  /**
   * A setting or a secret.
   * @param {string} key
   */
  setting(key) {
    return this.#host.setting(key);
  }

  /**
   * @param {Level} level
   * @param {string} message
   */
  log(level, message) {
    this.#host.log(level, message);
  }

  /**
   * Says how far the job has got. It is cheap: only the latest report is sent.
   * @param {number} done
   * @param {number} [total]
   */
  progress(done, total, note = "") {
    this.#host.progress(count(done), total === undefined ? undefined : count(total), note);
  }

  /**
   * What this job last saved, on this attempt or an earlier one.
   * @returns {any}
   */
  checkpoint() {
    const saved = this.#host.checkpoint();
    return saved === undefined ? undefined : JSON.parse(saved);
  }

  /**
   * Saves up to 1 MiB of JSON for a later attempt.
   * @param {unknown} state
   */
  saveCheckpoint(state) {
    this.#host.saveCheckpoint(JSON.stringify(state ?? null));
  }

  /**
   * Pushes a job along with this job's ack, so an attempt that fails pushes nothing. Returns its uid.
   * @param {string} jobClass
   * @param {object} [params]
   * @param {PushOptions} [options]
   */
  push(jobClass, params, options) {
    return this.#host.push(toRecord({ ...options, class: jobClass, params }));
  }

  /**
   * Like `push`, for a set of jobs. Returns the batch's id.
   * @param {Iterable<FollowUp>} jobs
   * @param {FollowUp} [then] Runs once, when all have ended, with the params `{ batch, total, failed, params }`.
   */
  pushBatch(jobs, then) {
    return this.#host.pushBatch(Array.from(jobs, toRecord), then && toRecord(then));
  }
}

/**
 * @param {FollowUp} job
 * @returns {FollowUpRecord}
 */
function toRecord({ class: jobClass, params, delayMs = 0, unique }) {
  return { jobClass, params: JSON.stringify(params ?? null), delayMs: milliseconds(delayMs), unique };
}
