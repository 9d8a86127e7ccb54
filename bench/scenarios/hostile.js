// Ordinary jobs beside every hostile guest in a loop, on a worker with a memory budget.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { withJobcell } from "../lib/jobcell.js";
import { Latencies, pushProbe } from "../lib/latency.js";
import { show } from "../lib/report.js";

const ORDINARY_JOBS = 2000;

function hostileJobs(redis) {
  const kinds = {
    timeout: ["loop", "starve", "sleep", "wait"],
    memory: ["memory"],
    stack: ["stack"],
    quota: ["copy", "result", "checkpoint", "resources", "random"],
    trap: ["flood", "extremes"],
    discarded: ["forge"],
    error: ["listen", "udp", "environment", "files", "http", "tcp"],
  };
  const params = { files: ["/etc/passwd"], http: [`http://127.0.0.1:${redis.port}`], tcp: ["127.0.0.1", redis.port] };
  return Object.entries(kinds).flatMap(([kind, names]) =>
    names.map((name) => ({ kind, job_class: `hostile.${name}`, params: params[name] ?? [] })),
  );
}

/** Keeps one job of the class in the queue or running, and checks how each ends. */
async function loop({ redis }, { kind, ...job }, state) {
  for (let round = 0; !state.stopped; round++) {
    const uid = `${job.job_class}-${round}`;
    await redis.client.lpush("quiote_queue:ready", JSON.stringify({ uid, ...job }));
    let result = null;
    while (!result) {
      await sleep(50);
      result = await redis.client.get(`quiote_queue:result:${uid}`);
    }
    assert.equal(JSON.parse(result).kind, kind, `${uid}: ${result}`);
    state.ended++;
  }
}

export default function hostile() {
  return withJobcell(async (jobcell) => {
    const limits = ["--timeout", "1s", "--max-attempts", 1, "--keep-results", "1m"];
    jobcell.deploy("tests/guests/probe", "ordinary", "--max-attempts", 1);
    jobcell.deploy("tests/guests/hostile", "hostile", "--class", "hostile.*", ...limits);
    const [latencies, state] = [new Latencies(), { stopped: false, ended: 0 }];
    const worker = await jobcell.work(["--memory-budget", "512MiB"], latencies);
    const loops = hostileJobs(jobcell.redis).map((job) => loop(jobcell, job, state));
    const figures = await latencies.measure(ORDINARY_JOBS, 10, pushProbe(jobcell, "ordinary"));
    state.stopped = true;
    await Promise.all(loops);
    assert.equal(await jobcell.counter("done"), ORDINARY_JOBS);
    show("push to start, beside hostile jobs", { ...figures, "hostile jobs": state.ended, MiB: worker.mebibytes() });
    await worker.stop();
  });
}
