// Limits, tenants, cancelling and many handlers.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { drainJobcell, withJobcell } from "../lib/jobcell.js";
import { Latencies, micros, pushProbe } from "../lib/latency.js";
import { until } from "../lib/processes.js";
import { alternate, percentile, ratio, show } from "../lib/report.js";

const PROBE = "tests/guests/probe";

/** Two workers under a rate, for ten windows. */
function rate(perSecond, setLimit) {
  return withJobcell(async (jobcell) => {
    const starts = [];
    const onLine = (line) => starts.push(...(line.match(/(?<=start )\d+/) ?? []).map(Number));
    setLimit(jobcell, `${perSecond}/1s`);
    const workers = [await jobcell.work([], { onLine }), await jobcell.work([], { onLine })];
    jobcell.push(perSecond * 11, () => ({ job_class: "probe" }));
    await until("every start", () => starts.length === perSecond * 11);
    await Promise.all(workers.map((worker) => worker.stop()));
    starts.sort((a, b) => a - b);
    const gaps = starts.slice(perSecond).map((start, index) => start - starts[index]);
    assert.ok(Math.min(...gaps) >= 1e6, "more than the limit started in one window");
    return { "% of the limit": (100 * 10 * 1e6) / (starts[perSecond * 10] - starts[0]) };
  });
}

function tenantBehindFlood() {
  return withJobcell(async (jobcell) => {
    jobcell.deploy(PROBE, "probe", "--key", "/tenant", "--max-concurrent-per-key", 2);
    jobcell.push(100_000, () => ({ job_class: "probe", params: { tenant: "flood", sleep_ms: 1000, quiet: true } }));
    const latencies = new Latencies();
    const worker = await jobcell.work([], latencies);
    const figures = await latencies.measure(1, 0, pushProbe(jobcell, "probe", { tenant: "small" }));
    await worker.stop();
    return { ms: figures["ms median"] };
  });
}

function cancelling() {
  return withJobcell(async (jobcell) => {
    jobcell.deploy(PROBE, "probe", "--keep-results", "1m");
    const [latencies, millis] = [new Latencies(), []];
    const worker = await jobcell.work([], latencies);
    for (let round = 0; round < 30; round++) {
      let uid;
      await latencies.measure(1, 0, (tag) => {
        uid = jobcell.run("push", "probe", JSON.stringify({ tag, spin_ms: 50_000 }));
      });
      await sleep(50);
      const began = micros();
      jobcell.run("jobs", "cancel", uid);
      await until("the cancel", () => jobcell.redis.client.exists(`quiote_queue:result:${uid}`));
      millis.push((micros() - began) / 1000);
    }
    await worker.stop();
    return { "ms median": percentile(millis, 0.5), "ms at most": percentile(millis, 1) };
  });
}

function keyed(keys) {
  const job = (n) => ({ job_class: "tiny", params: { n, tenant: n % keys } });
  return drainJobcell(200_000, { job, flags: ["--key", "/tenant", "--rate-per-key", "1000000/1s"] });
}

export default async function control() {
  const byHandler = (jobcell, limit) => jobcell.deploy(PROBE, "probe", "--rate", limit);
  const byQueue = (jobcell, limit) => [jobcell.deploy(PROBE, "probe"), jobcell.run("limit", limit)];
  show("a handler's rate of 10/1s", await rate(10, byHandler));
  show("a handler's rate of 1000/1s", await rate(1000, byHandler));
  show("a queue's rate of 1000/1s", await rate(1000, byQueue));
  show("from `jobs cancel` to the end of a loop", await cancelling());
  const medians = await alternate({
    "a tenant's start, behind 100,000 jobs of another": tenantBehindFlood,
    "10 keys": () => keyed(10),
    "10,000 keys": () => keyed(10_000),
  });
  ratio("10,000 keys ÷ 10 keys", medians["10,000 keys"]["jobs/s"], medians["10 keys"]["jobs/s"]);
}
