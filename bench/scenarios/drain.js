// One backlog of tiny jobs, through jobcell and through its peers.
import { drainApalis } from "../lib/apalis.js";
import { drainBullmq } from "../lib/bullmq.js";
import { drainJobcell } from "../lib/jobcell.js";
import { alternate, best, ratio } from "../lib/report.js";

const JOBS = 200_000;
// With /dev/null in its place, the worker finds what it would on a kernel before 6.7.
const HIDE_PAGEMAP = ["unshare", "-rm", "sh", "-c", 'mount --bind /dev/null /proc/$$/pagemap && exec "$@"', "sh"];

export default async function drain() {
  const medians = await alternate({
    "jobcell, default settings": () => drainJobcell(JOBS),
    "jobcell, reused instances": () => drainJobcell(JOBS, { flags: ["--isolation", "handler"] }),
    "jobcell, without pagemap_scan": () => drainJobcell(JOBS, { wrapper: HIDE_PAGEMAP }),
    "apalis, 2 workers of 500": () => drainApalis(JOBS, 2, 500),
    "apalis, 4 workers of 100": () => drainApalis(JOBS, 4, 100),
    "apalis, 8 workers of 200": () => drainApalis(JOBS, 8, 200),
    "BullMQ in process, concurrency 100": () => drainBullmq(JOBS, { concurrency: 100 }),
    "BullMQ in process, concurrency 500": () => drainBullmq(JOBS, { concurrency: 500 }),
    "BullMQ sandboxed, 2 threads": () => drainBullmq(JOBS / 5, { concurrency: 2, sandbox: "threads" }),
    "BullMQ sandboxed, 8 threads": () => drainBullmq(JOBS / 5, { concurrency: 8, sandbox: "threads" }),
  });
  for (const peer of ["apalis", "BullMQ in process", "BullMQ sandboxed"]) {
    ratio(`default settings ÷ ${peer}`, best(medians, "jobcell, default"), best(medians, peer));
  }
  ratio("reused instances ÷ apalis", best(medians, "jobcell, reused"), best(medians, "apalis"));
}
