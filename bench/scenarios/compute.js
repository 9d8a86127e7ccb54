// Jobs that use the CPU: the examples against native builds, and a burst over two workers.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32, deflateSync } from "node:zlib";
import { nativePeer, ROOT, withJobcell } from "../lib/jobcell.js";
import { alternate, ratio, show } from "../lib/report.js";

const onCore = (core) => ["taskset", "--cpu-list", String(core)];

/** A 1600 by 1200 PNG with gradients and a little noise. */
function picture() {
  const [width, height] = [1600, 1200];
  const row = 1 + width * 3;
  const pixels = Buffer.alloc(row * height).map((_, at) =>
    at % row ? ((at % row) / 24 + at / row / 8 + (at % 7 ? 0 : Math.random() * 2)) & 255 : 0,
  );
  const word = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (name, data) => {
    const body = Buffer.concat([Buffer.from(name), data]);
    return [word(data.length), body, word(crc32(body))];
  };
  const header = Buffer.concat([word(width), word(height), Buffer.from([8, 2, 0, 0, 0])]);
  const chunks = [chunk("IHDR", header), chunk("IDAT", deflateSync(pixels)), chunk("IEND", Buffer.alloc(0))];
  return Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), ...chunks.flat()]);
}

/** Both get one core, and Redis the other. */
async function againstNative(example, jobClass, params, count) {
  const medians = await alternate({
    [`${example}, in jobcell`]: () =>
      withJobcell((jobcell) => {
        jobcell.deploy(`examples/${example}`, jobClass);
        jobcell.push(count, () => ({ job_class: jobClass, params }));
        return jobcell.drain(count, [], { wrapper: onCore(0) });
      }),
    [`${example}, native`]: () => {
      const file = join(ROOT, "target/bench-params.json");
      writeFileSync(file, JSON.stringify(params));
      const [program, ...args] = [...onCore(0), nativePeer("native"), jobClass, file, String(count)];
      return { "jobs/s": count / Number(execFileSync(program, args)) };
    },
  });
  ratio(
    "time in jobcell ÷ native",
    medians[`${example}, native`]["jobs/s"],
    medians[`${example}, in jobcell`]["jobs/s"],
  );
}

function burst() {
  return withJobcell(async (jobcell) => {
    jobcell.deploy("bench/handler", "tiny", "--timeout", "3s", "--max-attempts", 1);
    const job = (rounds) => ({ job_class: "tiny", params: { n: 1, rounds } });
    const workers = [await jobcell.work([], { wrapper: onCore(0) }), await jobcell.work([], { wrapper: onCore(1) })];
    // One job alone tells how many rounds take a second.
    jobcell.push(1, () => job(5e8));
    const rounds = Math.round(5e8 / (await jobcell.done(1)));
    jobcell.push(40, () => job(rounds));
    const seconds = await jobcell.done(41);
    assert.equal(await jobcell.counter("failed"), 0);
    await Promise.all(workers.map((worker) => worker.stop()));
    return seconds;
  });
}

export default async function compute() {
  const docs = join(ROOT, "docs");
  const pages = readdirSync(docs).filter((name) => name.endsWith(".md"));
  const markdown = pages.map((name) => readFileSync(join(docs, name), "utf8")).join("\n");
  await againstNative("markdown", "markdown.render", { markdown }, 500);
  await againstNative("thumbnail", "image.thumbnail", { image: picture().toString("base64") }, 100);
  const seconds = await burst();
  show("forty one-second jobs on two workers with a core each", { s: seconds });
  ratio("÷ the ideal", seconds, 20);
}
