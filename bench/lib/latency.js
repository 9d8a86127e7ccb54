import { setTimeout as sleep } from "node:timers/promises";
import { until } from "./processes.js";
import { percentile } from "./report.js";

/** Unix microseconds. The monotonic clock gives the precision that `Date` lacks. */
export const micros = () => Math.round((performance.timeOrigin + performance.now()) * 1000);

/** Times jobs from push to start. A job prints `start NOW _ PUSHED_AT`, as the probe guest does. */
export class Latencies {
  millis = [];

  onLine = (line) => {
    const [, startedAt, pushedAt] = line.match(/start (\d+) \d+ (\d+)/) ?? [];
    if (pushedAt) this.millis.push((startedAt - pushedAt) / 1000);
  };

  /** `push` gets the time. Returns the median and the 99th percentile. */
  async measure(count, gapMillis, push) {
    this.millis = [];
    for (let n = 0; n < count; n++) {
      await push(micros());
      await sleep(gapMillis);
    }
    await until("every job to start", () => this.millis.length === count);
    return { "ms median": percentile(this.millis, 0.5), "ms at 99%": percentile(this.millis, 0.99) };
  }
}

export function pushProbe(jobcell, jobClass, params = {}) {
  return (tag) => {
    const entry = { job_class: jobClass, params: { ...params, tag } };
    return jobcell.redis.client.lpush("quiote_queue:ready", JSON.stringify(entry));
  };
}
