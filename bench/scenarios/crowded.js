// Tiny jobs under conditions that could slow them, against the plain rate.
import { drainJobcell, tiny, withJobcell } from "../lib/jobcell.js";
import { until } from "../lib/processes.js";
import { alternate, ratio } from "../lib/report.js";

const JOBS = 300_000;

async function rateOf(jobcell, worker, count = JOBS) {
  const before = await jobcell.counter("done");
  const rate = (count - before) / (await jobcell.done(count));
  const MiB = worker.mebibytes();
  await worker.stop();
  return { "jobs/s": rate, MiB };
}

function besideSleepers() {
  return withJobcell(async (jobcell) => {
    jobcell.deploy("bench/handler", "tiny");
    jobcell.deploy("tests/guests/probe", "probe", "--timeout", "1h");
    jobcell.push(5000, () => ({ job_class: "probe", params: { sleep_ms: 3e6, quiet: true } }));
    const worker = await jobcell.work(["--concurrency", 6000]);
    await until("the sleepers", () => jobcell.status().workers[0].running === 5000);
    jobcell.run("pause");
    jobcell.push(JOBS, tiny);
    jobcell.run("resume");
    return rateOf(jobcell, worker);
  });
}

function atTheFrontOfTenMillion() {
  return withJobcell(async (jobcell) => {
    jobcell.deploy("bench/handler", "tiny");
    const file = jobcell.file(1_000_000, tiny);
    for (let million = 0; million < 10; million++) jobcell.run("push", "--file", file);
    return rateOf(jobcell, await jobcell.work());
  });
}

function tenOfAThousandHandlers() {
  return withJobcell(async (jobcell) => {
    const names = Array.from({ length: 1000 }, (_, n) => `tiny${n}`);
    for (const name of names) jobcell.deploy("tests/guests/probe", name);
    const idle = await jobcell.work();
    const idleMiB = idle.mebibytes();
    await idle.stop("SIGTERM");
    jobcell.push(JOBS, (n) => ({ job_class: names[n % 10], params: { quiet: true } }));
    return { ...(await jobcell.drain(JOBS)), "MiB when idle": idleMiB };
  });
}

export default async function crowded() {
  const [plain, plainProbe] = ["plain", "plain, with the probe guest"];
  const probe = { project: "tests/guests/probe", job: () => ({ job_class: "tiny", params: { quiet: true } }) };
  const medians = await alternate({
    [plain]: () => drainJobcell(JOBS),
    "beside 5,000 sleeping jobs": besideSleepers,
    "from a backlog of 10,000,000": atTheFrontOfTenMillion,
    "the stream driver": () => drainJobcell(JOBS, { env: { JOBCELL_DRIVER: "stream" } }),
    [plainProbe]: () => drainJobcell(JOBS, probe),
    "ten active handlers of 1,000, all the probe": tenOfAThousandHandlers,
  });
  for (const [name, figures] of Object.entries(medians).filter(([name]) => !name.startsWith(plain))) {
    ratio(`${name} ÷ plain`, figures["jobs/s"], medians[name.endsWith("probe") ? plainProbe : plain]["jobs/s"]);
  }
}
