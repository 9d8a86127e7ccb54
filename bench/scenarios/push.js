// Adding a backlog.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { addBulk, withBullmq } from "../lib/bullmq.js";
import { ROOT, tiny, withJobcell } from "../lib/jobcell.js";
import { alternate, best, ratio, seconds } from "../lib/report.js";

const JOBS = 200_000;

/** `push` resolves to the seconds that it took. */
function throughJobcell(push) {
  return withJobcell(async (jobcell) => {
    const took = await push(jobcell);
    assert.equal(jobcell.status().ready, JOBS);
    return { "jobs/s": JOBS / took };
  });
}

function throughBullmq(step) {
  return withBullmq(async (queue) => ({
    "jobs/s": JOBS / (await seconds(() => addBulk(queue, JOBS, (n) => ({ n }), step))),
  }));
}

export default async function push() {
  const example = join(ROOT, "target/release/examples/push_many");
  const medians = await alternate({
    "the library": () => throughJobcell(({ env }) => Number(execFileSync(example, [String(JOBS)], { env }))),
    "push --file": () =>
      throughJobcell((jobcell) => {
        const file = jobcell.file(JOBS, tiny);
        return seconds(() => jobcell.run("push", "--file", file));
      }),
    "BullMQ's addBulk, 1,000 a call": () => throughBullmq(1000),
    "BullMQ's addBulk, 10,000 a call": () => throughBullmq(10_000),
  });
  for (const ours of ["the library", "push --file"])
    ratio(`${ours} ÷ BullMQ`, best(medians, ours), best(medians, "BullMQ"));
}
