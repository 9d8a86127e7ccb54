// How soon a dead worker's jobs run again, and how long the largest moves keep Redis from others.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { tiny, withJobcell } from "../lib/jobcell.js";
import { until } from "../lib/processes.js";
import { alternate } from "../lib/report.js";

const LEASE_SECONDS = 2;
const LEASE = ["--lease", `${LEASE_SECONDS}s`];
const sleeper = () => ({ job_class: "sleeper", params: { sleep_ms: 600_000, tag: "sleeper-runs" } });

/** Runs `work`, and gives the length of the calls that Redis served meanwhile. */
async function slowCalls({ client }, work) {
  await client.config("SET", "slowlog-log-slower-than", 200);
  await client.config("SET", "slowlog-max-len", 100_000);
  await client.slowlog("RESET");
  const figures = await work();
  const millis = (await client.slowlog("GET", 100_000)).map(([, , micros]) => micros / 1000);
  const longest = millis.reduce((a, b) => Math.max(a, b), 0);
  return { ...figures, "ms longest call": longest, "calls over 10 ms": millis.filter((ms) => ms > 10).length };
}

/** Starts a worker, and resolves once it runs `count` jobs that never end. */
async function busyWorker(jobcell, count, flags) {
  jobcell.deploy("tests/guests/probe", "sleeper", "--timeout", "10m", "--memory", "4MiB");
  jobcell.push(count, sleeper);
  const worker = await jobcell.work(["--concurrency", count, ...flags]);
  await until("the jobs to be reserved", async () => (await jobcell.counter("owned")) === count);
  return worker;
}

/** The worst case: the worker is killed just after it renews its lease. */
async function takeOver(jobcell) {
  const victim = await busyWorker(jobcell, 1, LEASE);
  const expiry = async (run) => jobcell.redis.client.zscore("quiote_queue:leases", run);
  const [run] = await jobcell.redis.client.zrange("quiote_queue:leases", 0, 0);
  let started = false;
  const onLine = (line) => {
    started ||= line.includes("sleeper-runs");
  };
  const heir = await jobcell.work(LEASE, { onLine });
  // A worker recovers others only once it has been up for a lease.
  await sleep(LEASE_SECONDS * 1000);
  const last = await expiry(run);
  await until("a renewal", async () => (await expiry(run)) !== last);
  assert(!started);
  await victim.stop();
  const seconds = await until("the job to start again", () => started);
  await heir.stop();
  return { leases: seconds / LEASE_SECONDS };
}

async function fallDue(jobcell, count) {
  const { client } = jobcell.redis;
  jobcell.deploy("bench/handler", "tiny");
  const due = Number((await client.time())[0]);
  for (let first = 0; first < count; first += 1000) {
    const member = (_, n) => [due, JSON.stringify({ uid: String(first + n).padStart(32, "0"), ...tiny(n) })];
    await client.zadd("quiote_queue:delayed", ...Array.from({ length: 1000 }, member).flat());
  }
  return slowCalls(jobcell.redis, async () => ({ "jobs/s": (await jobcell.drain(count))["jobs/s"] }));
}

async function recover(jobcell, count) {
  const victim = await busyWorker(jobcell, count, LEASE);
  await victim.stop();
  jobcell.deploy("tests/guests/bare", "sleeper");
  return slowCalls(jobcell.redis, async () => {
    await jobcell.drain(count, LEASE);
  });
}

export default async function faults() {
  for (const driver of ["list", "stream"]) {
    const on = (work, count) => () => withJobcell((jobcell) => work(jobcell, count), { JOBCELL_DRIVER: driver });
    await alternate({
      [`${driver}: from a kill until its job runs again`]: on(takeOver),
      [`${driver}: 100,000 jobs fall due at once`]: on(fallDue, 100_000),
      [`${driver}: 10,000 jobs are recovered`]: on(recover, 10_000),
    });
  }
}
