// Jobs with large params, which the handler parses.
import { drainBullmq } from "../lib/bullmq.js";
import { drainJobcell } from "../lib/jobcell.js";
import { alternate, best, ratio } from "../lib/report.js";

export default async function large() {
  for (const kibibytes of [100, 1024]) {
    const count = Math.round(500_000 / kibibytes);
    const row = (id) => ({ id, name: `customer ${id}`, note: "Lorem ipsum dolor sit amet, ".repeat(3).slice(0, 60) });
    const rows = Array.from({ length: Math.round((kibibytes * 1024) / 105) }, (_, id) => row(id));
    const params = (n) => ({ n, rows });
    const medians = await alternate({
      [`jobcell, ${kibibytes} KiB`]: () =>
        drainJobcell(count, { job: (n) => ({ job_class: "tiny", params: params(n) }) }),
      [`BullMQ, ${kibibytes} KiB, concurrency 10`]: () => drainBullmq(count, { params, step: 10, concurrency: 10 }),
      [`BullMQ, ${kibibytes} KiB, concurrency 100`]: () => drainBullmq(count, { params, step: 10, concurrency: 100 }),
    });
    ratio("jobcell ÷ BullMQ", best(medians, "jobcell"), best(medians, "BullMQ"));
  }
}
