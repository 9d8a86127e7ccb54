// One backlog of tiny jobs, through jobcell and through its peers.
import { drainBullmq } from "../lib/bullmq.js";
import { drainJobcell } from "../lib/jobcell.js";
import { alternate, best, ratio } from "../lib/report.js";

const JOBS = 200_000;

export default async function drain() {
  const medians = await alternate({
    "jobcell, default settings": () => drainJobcell(JOBS),
    "jobcell, reused instances": () => drainJobcell(JOBS, { flags: ["--isolation", "handler"] }),
    "BullMQ in process, concurrency 100": () => drainBullmq(JOBS, { concurrency: 100 }),
    "BullMQ in process, concurrency 500": () => drainBullmq(JOBS, { concurrency: 500 }),
    "BullMQ in process, 2 workers of concurrency 100": () => drainBullmq(JOBS, { concurrency: 100, workers: 2 }),
  });
  ratio("default settings ÷ BullMQ in process", best(medians, "jobcell, default"), best(medians, "BullMQ in process"));
}
