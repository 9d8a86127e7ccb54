// Runs handlers natively, for `node --test`. It is imported as `#jobcell/testing`.

/** @import { Bucket, FollowUpRecord, Host, Level } from "./host.js" */
/** @import { FollowUp } from "./job.js" */
import { router } from "./router.js";
import { Store } from "./store.js";

/** Stands in for a worker, in memory, with no sandbox and so no limits or grants. */
export class TestWorker {
  /** @type {FollowUp[]} What jobs that succeeded have pushed. A batch's `then` comes after its jobs. */
  pushed = [];
  /** @type {{ level: Level, message: string }[]} */
  logs = [];
  /** @type {{ done: number, total?: number, note: string } | undefined} The latest report. */
  progress;

  #run;
  #settings;
  #bucket = memoryBucket();
  /** @type {Map<string, string>} */
  #checkpoints = new Map();

  /**
   * @param {import("./index.js").Handlers} handlers
   * @param {{ settings?: Record<string, string> }} [options] Secrets go in `settings` too.
   */
  constructor(handlers, { settings = {} } = {}) {
    this.#run = router(handlers);
    this.#settings = new Map(Object.entries(settings));
    this.store = new Store(this.#host("", []));
  }

  /**
   * Runs one attempt, and gives its result or throws what the handler threw.
   * @param {string} jobClass
   * @param {unknown} [params]
   * @param {{ uid?: string, attempt?: number, maxAttempts?: number }} [job] Attempts with one uid share a checkpoint.
   * @returns {Promise<any>}
   */
  async run(jobClass, params = null, { uid = newUid(), attempt = 1, maxAttempts = 3 } = {}) {
    /** @type {FollowUpRecord[]} */
    const followUps = [];
    const record = { uid, jobClass, params: JSON.stringify(params), attempt, maxAttempts };
    const result = await this.#run(record, this.#host(uid, followUps));
    this.pushed.push(...followUps.map(fromRecord));
    this.#checkpoints.delete(uid);
    return result && JSON.parse(result);
  }

  /**
   * @param {string} uid
   * @param {FollowUpRecord[]} followUps
   * @returns {Host}
   */
  #host(uid, followUps) {
    /** @type {Host["pushBatch"]} */
    const pushBatch = (jobs, then) => {
      followUps.push(...jobs, ...(then ? [then] : []));
      return newUid();
    };
    return {
      log: (level, message) => this.logs.push({ level, message }),
      progress: (done, total, note) => {
        this.progress = { done, total, note };
      },
      checkpoint: () => this.#checkpoints.get(uid),
      saveCheckpoint: (state) => this.#checkpoints.set(uid, state),
      push: (job) => pushBatch([job]),
      pushBatch,
      setting: (key) => this.#settings.get(key),
      bucket: this.#bucket,
      increment: (key, delta) => {
        const sum = Number(this.store.get(key) ?? 0) + delta;
        this.store.set(key, String(sum));
        return sum;
      },
    };
  }
}

/** @returns {Bucket} */
function memoryBucket() {
  /** @type {Map<string, Uint8Array>} */
  const values = new Map();
  return {
    get: (key) => values.get(key)?.slice(),
    set: (key, value) => values.set(key, Uint8Array.from(value)),
    delete: (key) => values.delete(key),
    exists: (key) => values.has(key),
    keys: () => [...values.keys()],
  };
}

/**
 * Leaves out the defaults, so that a test need not spell them.
 * @param {FollowUpRecord} record
 * @returns {FollowUp}
 */
function fromRecord({ jobClass, params, delayMs, unique }) {
  return {
    class: jobClass,
    ...(params !== "null" && { params: JSON.parse(params) }),
    ...(delayMs > 0 && { delayMs }),
    ...(unique !== undefined && { unique }),
  };
}

function newUid() {
  return crypto.randomUUID().replaceAll("-", "");
}
