// Many one-file handlers: what they take in Redis, and how soon a worker starts the first job of any of them.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import { promisify } from "node:util";
import { BINARY, Jobcell, withJobcell } from "../lib/jobcell.js";
import { percentile, seconds, show } from "../lib/report.js";
import { LANGUAGES } from "../lib/scripts.js";

const HANDLERS = Number(process.env.HANDLERS ?? 10_000);
const SAMPLES = Math.min(1000, HANDLERS - 1);
const CACHE_SIZE = "1GiB";

async function deployAll({ redis, env }, { file, source }) {
  let next = 0;
  const deployInTurn = async (lane) => {
    const path = join(redis.dir, `${lane}${extname(file)}`);
    for (let n = next++; n < HANDLERS; n = next++) {
      writeFileSync(path, source(`t${n}`, `tenant ${n}`));
      const args = ["deploy", path, "--name", `t${n}`, "--class", `t${n}`];
      await promisify(execFile)(BINARY, args, { env: { ...process.env, ...env, JOBCELL_CACHE_SIZE: CACHE_SIZE } });
    }
  };
  await Promise.all([deployInTurn("a"), deployInTurn("b")]);
}

function tenants(language) {
  return withJobcell(async (jobcell) => {
    const { redis } = jobcell;
    const cache = join(redis.dir, "cache");
    const deploying = await seconds(() => deployAll(jobcell, language));
    const stored = Number((await redis.client.info("memory")).match(/used_memory:(\d+)/)[1]);
    const worker = await new Jobcell(redis, { JOBCELL_CACHE_DIR: cache, JOBCELL_CACHE_SIZE: CACHE_SIZE }).work();
    const firstJob = (n) => seconds(() => assert.equal(jobcell.run("push", `t${n}`, "--wait"), `"tenant ${n}"`));
    await firstJob(0);
    const [times, cacheSizes] = [[], []];
    for (let sample = 1; sample <= SAMPLES; sample++) {
      times.push(await firstJob(Math.floor((sample * (HANDLERS - 1)) / SAMPLES)));
      const sizes = readdirSync(cache).map((name) => statSync(join(cache, name), { throwIfNoEntry: false })?.size ?? 0);
      cacheSizes.push(sizes.reduce((sum, size) => sum + size));
    }
    const figures = {
      "MB of Redis": stored / 1e6,
      "ms from push to a first result": percentile(times, 0.5) * 1e3,
      "ms at the 99th percentile": percentile(times, 0.99) * 1e3,
      "ms at most": Math.max(...times) * 1e3,
      [`MiB of a cache of ${CACHE_SIZE}`]: Math.max(...cacheSizes) / 2 ** 20,
      "MiB of memory, besides mapped files": worker.mebibytes("RssAnon"),
      "deploys/s": HANDLERS / deploying,
    };
    await worker.stop("SIGTERM");
    return figures;
  });
}

export default async function all() {
  for (const [name, language] of Object.entries(LANGUAGES)) show(`${HANDLERS} in ${name}`, await tenants(language));
}
