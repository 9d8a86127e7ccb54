// The same JavaScript handler in jobcell's sandbox and in BullMQ's.
import { drainBullmq } from "../lib/bullmq.js";
import { drainJobcell } from "../lib/jobcell.js";
import { alternate, best, ratio } from "../lib/report.js";

const JOBS = 60_000;

export default async function javascript() {
  const project = "bench/js-handler";
  const medians = await alternate({
    "jobcell, default settings": () => drainJobcell(JOBS, { project }),
    "jobcell, reused instances": () => drainJobcell(JOBS * 4, { project, flags: ["--isolation", "handler"] }),
    "BullMQ sandboxed, 2 threads": () => drainBullmq(JOBS, { concurrency: 2, sandbox: "threads" }),
    "BullMQ sandboxed, 8 threads": () => drainBullmq(JOBS, { concurrency: 8, sandbox: "threads" }),
  });
  for (const ours of ["jobcell, default settings", "jobcell, reused instances"]) {
    ratio(`${ours} ÷ BullMQ`, best(medians, ours), best(medians, "BullMQ"));
  }
}
