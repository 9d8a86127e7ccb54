// The rate of each feature, to see whether any is far behind its neighbours.
import { drainJobcell, tiny, withJobcell } from "../lib/jobcell.js";
import { until } from "../lib/processes.js";
import { alternate, seconds } from "../lib/report.js";

const JOBS = 100_000;
const CAPABLE = "tests/guests/capable";
const steps = (params) => ({ project: CAPABLE, job: () => ({ job_class: "tiny", params }) });

function deadLetters() {
  return withJobcell(async (jobcell) => {
    jobcell.deploy(CAPABLE, "tiny", "--max-attempts", 1);
    jobcell.push(JOBS, steps([{ fail: 1 }]).job);
    const worker = await jobcell.work();
    const failing = await until("the failures", async () => (await jobcell.counter("failed")) === JOBS);
    await worker.stop("SIGTERM");
    const listing = await seconds(() => jobcell.run("failed", "list", "--json"));
    const retrying = await seconds(() => jobcell.run("failed", "retry", "--all"));
    return { "failed/s": JOBS / failing, "listed/s": JOBS / listing, "retried/s": JOBS / retrying };
  });
}

function followUps() {
  return withJobcell((jobcell) => {
    jobcell.deploy(CAPABLE, "tiny");
    jobcell.push(JOBS / 2, steps([{ push: ["tiny", []] }]).job);
    return jobcell.drain(JOBS);
  });
}

export default async function features() {
  await alternate({
    "tiny jobs": () => drainJobcell(JOBS),
    "with kept results": () => drainJobcell(JOBS, { flags: ["--keep-results", "1h"] }),
    "with unique keys": () => drainJobcell(JOBS, { job: (n) => ({ ...tiny(n), unique: `key ${n}` }) }),
    "under a rate and a concurrency limit": () =>
      drainJobcell(JOBS, { flags: ["--rate", "1000000/1s", "--max-concurrent", 1000] }),
    "delayed, and all due": () => drainJobcell(JOBS, { job: (n) => ({ ...tiny(n), delay: "1ms" }) }),
    "a larger guest": () => drainJobcell(JOBS, steps([])),
    "that guest, failing once": () => drainJobcell(JOBS, { ...steps([{ fail: 1 }]), flags: ["--backoff", "0"] }),
    "that guest, incrementing a key": () => drainJobcell(JOBS, steps([{ increment: ["key", 1] }])),
    "that guest, half of them follow-ups": followUps,
    "that guest, failing for good": deadLetters,
  });
}
