// jobcell as a user runs it: the release binary, through its commands.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { start, until } from "./processes.js";
import { withRedis } from "./redis.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BINARY = join(ROOT, "target/release/jobcell");
const SHARED = {
  CARGO_TARGET_DIR: join(ROOT, "target/guests"),
  JOBCELL_CACHE_DIR: join(ROOT, "target/bench-cache"),
};

function execute(args, env) {
  const options = { env: { ...process.env, ...env }, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 30 };
  return execFileSync(BINARY, args.map(String), options).trim();
}

const built = new Map();

export function component(project) {
  if (!built.has(project)) built.set(project, execute(["build", join(ROOT, project)], SHARED));
  return built.get(project);
}

/** Builds a Rust program in bench/peers, and returns its path. */
export function nativePeer(name) {
  const [manifest, target] = [join(ROOT, "bench/peers", name, "Cargo.toml"), join(ROOT, "target/peers")];
  const args = ["build", "--release", "--locked", "--quiet", "--manifest-path", manifest, "--target-dir", target];
  execFileSync("cargo", args, { stdio: "inherit" });
  return join(target, "release", `${name}-peer`);
}

export class Jobcell {
  constructor(redis, env = {}) {
    this.redis = redis;
    this.env = { ...SHARED, JOBCELL_REDIS_URL: redis.url, ...env };
  }

  run(...args) {
    return execute(args, this.env);
  }

  deploy(project, jobClass, ...flags) {
    this.run("deploy", component(project), "--name", jobClass, "--class", jobClass, ...flags);
  }

  /** Writes `count` lines from `job(n)` to a file, and returns its path. */
  file(count, job) {
    const path = join(this.redis.dir, "jobs.jsonl");
    const file = openSync(path, "w");
    for (let n = 0, text = ""; n < count; n++) {
      text += `${JSON.stringify(job(n))}\n`;
      if (text.length > 1e6 || n === count - 1) {
        writeSync(file, text);
        text = "";
      }
    }
    closeSync(file);
    return path;
  }

  push(count, job) {
    this.run("push", "--file", this.file(count, job));
  }

  work(flags = [], { onLine, wrapper = [] } = {}) {
    const [program, ...args] = [...wrapper, BINARY, "work", ...flags];
    return start(program, args, { ready: "worker is ready", env: this.env, onLine });
  }

  status() {
    return JSON.parse(this.run("status", "--json"));
  }

  async counter(name) {
    return Number(await this.redis.client.hget("quiote_queue:meta", name));
  }

  /** Resolves to the seconds until `count` jobs in all are acked. */
  done(count) {
    return until(`${count} acks`, async () => (await this.counter("done")) >= count);
  }

  /** Starts a worker on the backlog, and checks that it acks exactly `count` jobs. */
  async drain(count, flags = [], options = {}) {
    const worker = await this.work(flags, options);
    const figures = { "jobs/s": count / (await this.done(count)), MiB: worker.mebibytes() };
    await worker.stop("SIGTERM");
    const { done, ready, processing, held, dead } = this.status();
    assert.deepEqual(
      { done, ready, processing, held, dead },
      { done: count, ready: 0, processing: 0, held: 0, dead: 0 },
    );
    return figures;
  }
}

export function withJobcell(work, env) {
  return withRedis((redis) => work(new Jobcell(redis, env)));
}

export const tiny = (n) => ({ job_class: "tiny", params: { n } });

/** Drains a backlog through one handler with the class `tiny`. */
export function drainJobcell(count, { flags = [], project = "bench/handler", job = tiny, env, wrapper } = {}) {
  return withJobcell((jobcell) => {
    jobcell.deploy(project, "tiny", ...flags);
    jobcell.push(count, job);
    return jobcell.drain(count, [], { wrapper });
  }, env);
}
