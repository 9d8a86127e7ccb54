import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { Queue } from "bullmq";
import { start, until } from "./processes.js";
import { withRedis } from "./redis.js";

const WORKER = fileURLToPath(new URL("../peers/bullmq-worker.js", import.meta.url));

export function withBullmq(work) {
  return withRedis(async (redis) => {
    const connection = { host: "127.0.0.1", port: redis.port };
    const queue = new Queue("bench", { connection, defaultJobOptions: { removeOnComplete: true } });
    await queue.waitUntilReady();
    try {
      return await work(queue, redis);
    } finally {
      await queue.close();
    }
  });
}

export async function addBulk(queue, count, params, step = 1000) {
  for (let first = 0; first < count; first += step) {
    const length = Math.min(step, count - first);
    await queue.addBulk(Array.from({ length }, (_, n) => ({ name: "tiny", data: params(first + n) })));
  }
}

export function startWorker(redis, settings, onLine) {
  return start("node", [WORKER, JSON.stringify({ port: redis.port, ...settings })], { ready: "ready", onLine });
}

/** `sandbox` is "threads", "processes" or unset. */
export function drainBullmq(count, { params = (n) => ({ n }), step, workers = 1, ...settings }) {
  return withBullmq(async (queue, redis) => {
    await addBulk(queue, count, params, step);
    await queue.pause();
    const started = await Promise.all(Array.from({ length: workers }, () => startWorker(redis, settings)));
    await queue.resume();
    const seconds = await until("BullMQ", async () => (await queue.getJobCountByTypes("waiting", "active")) === 0);
    assert.equal(await queue.getJobCountByTypes("failed", "delayed"), 0);
    const MiB = started.reduce((sum, worker) => sum + worker.mebibytes(), 0);
    await Promise.all(started.map((worker) => worker.stop("SIGTERM")));
    return { "jobs/s": count / seconds, MiB };
  });
}
