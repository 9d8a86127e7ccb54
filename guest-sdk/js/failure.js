// Throw one of these to choose how a job fails.

/** No attempt can succeed, so the job becomes a dead letter at once. */
export class Discard extends Error {
  name = "Discard";
}

/** Spends an attempt, like any other error, but can choose the wait before the next. */
export class Retry extends Error {
  name = "Retry";

  /**
   * @param {string} message
   * @param {ErrorOptions & { afterMs?: number }} [options] `afterMs` replaces the handler's backoff this once.
   */
  constructor(message, options) {
    super(message, options);
    this.afterMs = options?.afterMs === undefined ? undefined : milliseconds(options.afterMs);
  }
}

/** Runs the job again later, and spends no attempt. */
export class Snooze extends Error {
  name = "Snooze";

  /** @param {number} ms */
  constructor(ms) {
    super(`for ${ms} ms`);
    this.ms = milliseconds(ms);
  }
}

/**
 * A wait as the host takes it: whole, and never negative, since a time that has passed means now.
 * @param {number} ms
 */
export function milliseconds(ms) {
  if (!Number.isFinite(ms)) throw new RangeError(`a wait must be a number of milliseconds, not ${ms}`);
  return Math.min(Math.max(Math.ceil(ms), 0), Number.MAX_SAFE_INTEGER);
}
