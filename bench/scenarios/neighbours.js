// A handler's jobs beside others that take all they can of the worker.
import { withJobcell } from "../lib/jobcell.js";
import { Latencies, pushProbe } from "../lib/latency.js";
import { until } from "../lib/processes.js";
import { show } from "../lib/report.js";

const GREEDY = "tests/guests/greedy";
const FOR_EVER = 3_600_000;
const GROWING = { fill_mib: 12, step_ms: 300 };

/** By handler: its flags, and how many jobs it has with which params. */
const CROWD = {
  roomy: [["--memory", "820MiB"], 200, { sleep_ms: FOR_EVER }],
  growing: [[], 3000, GROWING],
  bulky: [[], 270, { sleep_ms: FOR_EVER, padding: "x".repeat(1 << 20) }],
  slow: [[], 12_000, { spin_ms: 1000 }],
  reserving: [[], 12, { reserve_mib: 100, sleep_ms: FOR_EVER }],
  restless: [[], 300, { sleep_ms: 1, spin_ms: 1, rounds: 1e6 }],
  forking: [[], 1, { forks: 2 }],
  hoarding: [[], 20, { hoard_kib: [1024, 1024, 1024, 1024, 1024, 1024] }],
  reusing: [["--isolation", "handler", "--memory", "16MiB"], 100, { fill_mib: 32 }],
};

function besideAll() {
  return withJobcell(async (jobcell) => {
    jobcell.deploy("tests/guests/probe", "neighbour");
    jobcell.deploy("bench/js-waiter", "waiting", "--timeout", "2h");
    jobcell.push(200, () => ({ job_class: "waiting" }));
    for (const [name, [flags, count, params]] of Object.entries(CROWD)) {
      jobcell.deploy(GREEDY, name, "--timeout", "2h", ...flags);
      jobcell.push(count, () => ({ job_class: name, params }));
    }
    jobcell.push(100_000, (n) => ({ job_class: `unknown.${n}` }));
    const latencies = new Latencies();
    const worker = await jobcell.work(["--memory-budget", "1GiB", "--grace", "0s"], latencies);
    // The first waits for the backlog to be looked through.
    const first = await latencies.measure(1, 0, pushProbe(jobcell, "neighbour"));
    const figures = await latencies.measure(2000, 10, pushProbe(jobcell, "neighbour"));
    show("push to start, beside all of them", {
      ...figures,
      "ms for the first": first["ms median"],
      MiB: worker.mebibytes(),
    });
    await worker.stop();
  });
}

function behindBacklog(params) {
  return withJobcell(async (jobcell) => {
    jobcell.deploy("tests/guests/probe", "neighbour");
    jobcell.deploy(GREEDY, "slow", "--timeout", "2h");
    jobcell.push(100_000, () => ({ job_class: "slow", params }));
    const latencies = new Latencies();
    const worker = await jobcell.work(["--grace", "0s"], latencies);
    const figures = await latencies.measure(1, 0, pushProbe(jobcell, "neighbour"));
    show(`behind 100,000 jobs of ${JSON.stringify(params)}`, { "ms to start": figures["ms median"] });
    await worker.stop();
  });
}

function growing(flags) {
  const jobs = 150;
  return withJobcell(async (jobcell) => {
    jobcell.deploy(GREEDY, "growing", "--timeout", "2h");
    jobcell.push(jobs, () => ({ job_class: "growing", params: GROWING }));
    const worker = await jobcell.work(["--memory-budget", "256MiB", ...flags]);
    const seconds = await until("the growing jobs", async () => (await jobcell.counter("done")) === jobs);
    show(`jobs that grow, in 256MiB ${flags.join(" ")}`, { "jobs/s": jobs / seconds, MiB: worker.mebibytes() });
    await worker.stop();
  });
}

export default async function neighbours() {
  await besideAll();
  for (const params of [{ spin_ms: 1000 }, { spin_ms: 1 }, { sleep_ms: FOR_EVER }]) await behindBacklog(params);
  for (const flags of [[], ...[14, 17, 19].map((most) => ["--concurrency", most])]) await growing(flags);
}
