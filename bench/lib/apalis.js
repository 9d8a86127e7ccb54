import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { nativePeer } from "./jobcell.js";
import { start, until } from "./processes.js";
import { withRedis } from "./redis.js";

export function drainApalis(count, workers, batch) {
  const program = nativePeer("apalis");
  return withRedis(async ({ url, client }) => {
    execFileSync(program, [url, "push", String(count)]);
    // apalis fails on a backlog of over about 8,000 in `scheduled`, so the ids are moved for it before the clock starts.
    while (await client.exists("bench:scheduled")) {
      const due = await client.zpopmin("bench:scheduled", 5000);
      await client.rpush("bench:active", ...due.filter((_, index) => index % 2 === 0));
    }
    const worker = await start(program, [url, "work", workers, batch], { ready: "ready" });
    const seconds = await until("apalis", async () => (await client.scard("bench:done")) === count);
    assert.equal(await client.llen("bench:active"), 0);
    const MiB = worker.mebibytes();
    await worker.stop();
    return { "jobs/s": count / seconds, MiB };
  });
}
