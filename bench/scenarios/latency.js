// From push to start on an idle queue. Both are pushed from this process, and print the time as they start.
import { startWorker, withBullmq } from "../lib/bullmq.js";
import { withJobcell } from "../lib/jobcell.js";
import { Latencies, pushProbe } from "../lib/latency.js";
import { alternate, ratio } from "../lib/report.js";

async function measure(startWorker, push) {
  const latencies = new Latencies();
  const worker = await startWorker(latencies);
  await latencies.measure(200, 2, push);
  const figures = await latencies.measure(1000, 5, push);
  await worker.stop();
  return figures;
}

export default async function latency() {
  const medians = await alternate({
    jobcell: () =>
      withJobcell((jobcell) => {
        jobcell.deploy("tests/guests/probe", "probe");
        return measure((latencies) => jobcell.work([], latencies), pushProbe(jobcell, "probe"));
      }),
    BullMQ: () =>
      withBullmq((queue, redis) =>
        measure(
          ({ onLine }) => startWorker(redis, { concurrency: 100 }, onLine),
          (tag) => queue.add("tiny", { n: 1, tag }),
        ),
      ),
  });
  for (const figure of ["ms median", "ms at 99%"]) {
    ratio(`jobcell ÷ BullMQ, ${figure}`, medians.jobcell[figure], medians.BullMQ[figure]);
  }
}
