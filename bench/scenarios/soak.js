// One worker through ten million jobs and 200 deploys. Nothing may grow: its memory, Redis, or the compile cache.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { component, Jobcell, tiny } from "../lib/jobcell.js";
import { withRedis } from "../lib/redis.js";
import { percentile, show } from "../lib/report.js";

const WAVES = 200;
const JOBS_PER_WAVE = 50_000;
const KEPT_VERSIONS = 10;
const WAVES_PER_READING = 20;
// A byte lost for each job would be twice this, and a component for each deploy many times.
const ALLOWED_GROWTH_MIB = 4;

/** The component with a custom section added, which makes it a new one. */
function variant(wasm, number) {
  const name = Buffer.from(`variant ${number}`);
  return Buffer.concat([wasm, Buffer.from([0, name.length + 1, name.length]), name]);
}

export default function soak() {
  return withRedis(async (redis) => {
    const cache = join(redis.dir, "worker-cache");
    // The deployer has a cache of its own, as on another machine, so the worker does its own compiling.
    const operator = new Jobcell(redis, { JOBCELL_CACHE_DIR: join(redis.dir, "deployer-cache") });
    const worker = await new Jobcell(redis, { JOBCELL_CACHE_DIR: cache }).work();
    const [wasm, path] = [readFileSync(component("bench/handler")), join(redis.dir, "tiny.wasm")];
    const jobs = operator.file(JOBS_PER_WAVE, tiny);
    const samples = [];
    for (let wave = 1; wave <= WAVES; wave++) {
      writeFileSync(path, variant(wasm, wave));
      operator.run("push", "--file", jobs);
      operator.run("deploy", path, "--class", "tiny");
      await operator.done(wave * JOBS_PER_WAVE);
      samples.push({
        "MiB resident": worker.mebibytes("VmRSS"),
        "open files": readdirSync(`/proc/${worker.pid}/fd`).length,
        "MiB in Redis": (await redis.client.info("memory")).match(/used_memory:(\d+)/)[1] / 2 ** 20,
      });
    }

    // The allocator hands memory back in its own time, so a reading is the median of some waves.
    const reading = (name, first) => {
      const waves = samples.slice(first, first + WAVES_PER_READING);
      const median = (figure) =>
        percentile(
          waves.map((sample) => sample[figure]),
          0.5,
        );
      const figures = Object.fromEntries(Object.keys(waves[0]).map((figure) => [figure, median(figure)]));
      show(`${name}, deploys ${first + 1} to ${first + WAVES_PER_READING}`, figures);
      return figures;
    };
    const start = reading("start", KEPT_VERSIONS);
    reading("middle", (WAVES - WAVES_PER_READING) / 2);
    const end = reading("end", WAVES - WAVES_PER_READING);
    const left = {
      "components in Redis": (await redis.client.keys("{jobcell}:component:*")).length,
      "in the compile cache": readdirSync(cache).length,
    };
    show("left at the end", left);
    await worker.stop("SIGTERM");

    const { done, dead } = operator.status();
    assert.deepEqual({ done, dead }, { done: WAVES * JOBS_PER_WAVE, dead: 0 });
    assert.deepEqual(Object.values(left), [KEPT_VERSIONS, KEPT_VERSIONS]);
    assert.ok(end["MiB resident"] <= start["MiB resident"] + ALLOWED_GROWTH_MIB, "the worker's memory grew");
    assert.ok(end["open files"] <= start["open files"] + 2, "the worker leaks descriptors");
    assert.ok(end["MiB in Redis"] <= start["MiB in Redis"] + 1, "Redis's memory grew");
  });
}
