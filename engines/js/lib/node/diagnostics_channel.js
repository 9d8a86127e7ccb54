// Named channels, on which libraries say what they are doing.

import { native } from "../native.js";

/**
 * @typedef {(message: any, name: string | symbol) => void} Subscriber
 * @typedef {(...args: any[]) => any} Work
 * @typedef {{ result?: unknown, error?: unknown }} Context
 */

const STAGES = /** @type {const} */ (["start", "end", "asyncStart", "asyncEnd", "error"]);

/** @type {Map<string | symbol, Channel>} */
const channels = new Map();

class Channel {
  /** @type {Subscriber[]} */
  #subscribers = [];

  /** @param {string | symbol} name */
  constructor(name) {
    this.name = name;
  }

  get hasSubscribers() {
    return this.#subscribers.length > 0;
  }

  /** @param {Subscriber} subscriber */
  subscribe(subscriber) {
    this.#subscribers = [...this.#subscribers, subscriber];
  }

  /** @param {Subscriber} subscriber */
  unsubscribe(subscriber) {
    const at = this.#subscribers.indexOf(subscriber);
    if (at >= 0) this.#subscribers = this.#subscribers.toSpliced(at, 1);
    return at >= 0;
  }

  /** @param {unknown} message */
  publish(message) {
    for (const subscriber of this.#subscribers) {
      try {
        subscriber(message, this.name);
      } catch (thrown) {
        native.nextTick(() => {
          throw thrown;
        });
      }
    }
  }
}

/** @param {string | symbol} name */
function channel(name) {
  const found = channels.get(name) ?? new Channel(name);
  channels.set(name, found);
  return found;
}

class TracingChannel {
  /** @param {string} name */
  constructor(name) {
    const [start, end, asyncStart, asyncEnd, error] = STAGES.map((stage) => channel(`tracing:${name}:${stage}`));
    this.start = start;
    this.end = end;
    this.asyncStart = asyncStart;
    this.asyncEnd = asyncEnd;
    this.error = error;
  }

  get hasSubscribers() {
    return STAGES.some((stage) => this[stage].hasSubscribers);
  }

  /** @param {Record<string, Subscriber>} subscribers */
  subscribe(subscribers) {
    for (const stage of STAGES) if (subscribers[stage]) this[stage].subscribe(subscribers[stage]);
  }

  /** @param {Record<string, Subscriber>} subscribers */
  unsubscribe(subscribers) {
    const stages = STAGES.filter((stage) => subscribers[stage]);
    return stages.map((stage) => this[stage].unsubscribe(subscribers[stage])).every(Boolean);
  }

  /**
   * @param {Work} work
   * @param {Context} context
   * @param {unknown} [receiver]
   * @param {unknown[]} args
   */
  traceSync(work, context = {}, receiver, ...args) {
    return this.#around(context, () => {
      context.result = work.apply(receiver, args);
      return context.result;
    });
  }

  /**
   * @param {Work} work
   * @param {Context} context
   * @param {unknown} [receiver]
   * @param {unknown[]} args
   */
  tracePromise(work, context = {}, receiver, ...args) {
    return Promise.resolve(this.#around(context, () => work.apply(receiver, args)))
      .then(
        (result) => Object.assign(context, { result }).result,
        (error) => this.#fail(context, error),
      )
      .finally(() => {
        this.asyncStart.publish(context);
        this.asyncEnd.publish(context);
      });
  }

  /**
   * @param {Context} context
   * @param {() => unknown} work
   */
  #around(context, work) {
    this.start.publish(context);
    try {
      return work();
    } catch (error) {
      this.#fail(context, error);
    } finally {
      this.end.publish(context);
    }
  }

  /**
   * @param {Context} context
   * @param {unknown} error
   */
  #fail(context, error) {
    this.error.publish(Object.assign(context, { error }));
    throw error;
  }
}

export default {
  Channel,
  channel,
  hasSubscribers: (/** @type {string} */ name) => channel(name).hasSubscribers,
  subscribe: (/** @type {string} */ name, /** @type {Subscriber} */ subscriber) => channel(name).subscribe(subscriber),
  tracingChannel: (/** @type {string} */ name) => new TracingChannel(name),
  unsubscribe: (/** @type {string} */ name, /** @type {Subscriber} */ subscriber) =>
    channel(name).unsubscribe(subscriber),
};
