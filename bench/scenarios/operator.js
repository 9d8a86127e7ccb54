// `status` and every page of the dashboard, over very large queues.
import assert from "node:assert/strict";
import { BINARY, tiny, withJobcell } from "../lib/jobcell.js";
import { start, until } from "../lib/processes.js";
import { freePort } from "../lib/redis.js";
import { percentile, show } from "../lib/report.js";

async function slowestOf(work) {
  const millis = [];
  for (let round = 0; round < 5; round++) {
    const began = performance.now();
    await work();
    millis.push(performance.now() - began);
  }
  return { "ms at most": percentile(millis, 1) };
}

async function fill(jobcell) {
  jobcell.deploy("examples/misbehave", "misbehave.panic", "--max-attempts", 1);
  jobcell.push(100_000, (n) => ({ job_class: "misbehave.panic", params: { n } }));
  const worker = await jobcell.work();
  await until("the dead letters", async () => (await jobcell.counter("failed")) === 100_000);
  await worker.stop("SIGTERM");
  jobcell.push(1_000_000, tiny);
  jobcell.push(1_000_000, (n) => ({ ...tiny(n), delay: `${3600 + (n % 86_400)}s` }));
}

export default function operator() {
  return withJobcell(async (jobcell) => {
    await fill(jobcell);
    const [port, { client }] = [await freePort(), jobcell.redis];
    const dashboard = await start(BINARY, ["dashboard", "--listen", port], {
      ready: "dashboard is at",
      env: jobcell.env,
    });
    const [letter] = await client.zrange("quiote_queue:dead_order", 0, "0");
    await client.config("SET", "slowlog-log-slower-than", 100, "slowlog-max-len", 100_000);
    await client.slowlog("RESET");

    show("jobcell status", await slowestOf(() => jobcell.status()));
    const states = ["processing", "ready", "delayed", "held"].map((state) => `/jobs?state=${state}`);
    const from = (source) => JSON.stringify({ source: { source }, skip: 500_000 });
    const deep = ["ready", "delayed"].map((state) => `/jobs?state=${state}&from=${from(state)}`);
    const others = [
      "/handlers",
      "/handler?name=misbehave.panic",
      "/schedules",
      "/batches",
      "/dead",
      "/dead?search=absent",
    ];
    for (const page of ["/", ...states, ...deep, ...others, `/letter?id=${letter}`]) {
      const visit = async () => {
        const response = await fetch(`http://127.0.0.1:${port}${page}`);
        assert.ok(response.ok, await response.text());
      };
      show(page, await slowestOf(visit));
    }
    const began = performance.now();
    jobcell.run("jobs", "cancel", JSON.parse(await client.lindex("quiote_queue:ready", 500_000)).uid);
    show("jobs cancel, halfway along `ready`", { ms: performance.now() - began });
    const slowest = Math.max(100, ...(await client.slowlog("GET", 100_000)).map((call) => call[2]));
    show("the slowest call to Redis", { ms: slowest / 1000 });
    await dashboard.stop();
  });
}
