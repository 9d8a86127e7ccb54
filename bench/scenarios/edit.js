// From saving a script to the first result of its new version, on a running worker with a cache of its own.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Jobcell, withJobcell } from "../lib/jobcell.js";
import { percentile, seconds, show } from "../lib/report.js";
import { LANGUAGES } from "../lib/scripts.js";

const EDITS = 9;

/** Redis's own total would drown a version in the buffers of its clients. */
async function keyBytes({ client }) {
  const sizes = await Promise.all((await client.keys("*")).map((key) => client.memory("USAGE", key, "SAMPLES", 0)));
  return sizes.reduce((sum, size) => sum + size);
}

function edits({ file, source, packages, imports }, hasPackages) {
  return withJobcell(async (deployer) => {
    const { redis } = deployer;
    const [project, cache] = ["app", "cache"].map((name) => join(redis.dir, name));
    const files = hasPackages ? { ...packages, "handler.toml": "" } : {};
    mkdirSync(project);
    for (const [name, text] of Object.entries(files)) writeFileSync(join(project, name), text);
    const edit = (n) =>
      seconds(() => {
        writeFileSync(join(project, file), source("app", `edit ${n}`, hasPackages ? imports : ""));
        deployer.run("deploy", hasPackages ? project : join(project, file), "--name", "app", "--class", "app");
        assert.equal(deployer.run("push", "app", "--wait"), `"edit ${n}"`);
      });

    const worker = await new Jobcell(redis, { JOBCELL_CACHE_DIR: cache }).work();
    const [first, before, times] = [await edit(0), await keyBytes(redis), []];
    for (let n = 1; n <= EDITS; n++) times.push(await edit(n));
    const added = (await keyBytes(redis)) - before;
    await worker.stop("SIGTERM");
    // The worker has the engine's library, and then the packages, as its two oldest large archives.
    const archives = readdirSync(cache).flatMap((name) => (name.endsWith(".tar") ? statSync(join(cache, name)) : []));
    const [, unpacked] = archives.filter(({ size }) => size > 1e5).sort((a, b) => a.birthtimeMs - b.birthtimeMs);
    return {
      "ms for an edit": percentile(times, 0.5) * 1e3,
      "ms at most": Math.max(...times) * 1e3,
      "KB of Redis a version": added / EDITS / 1e3,
      "s for the first deploy": first,
      ...(hasPackages && { "MB of packages": unpacked.size / 1e6 }),
    };
  });
}

export default async function edit() {
  for (const [name, language] of Object.entries(LANGUAGES)) {
    show(`${name}, one file`, await edits(language, false));
    show(`${name}, with packages`, await edits(language, true));
  }
}
