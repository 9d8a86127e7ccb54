// Each thing that a handler can do, for tests/scripts/javascript.rs.

import { createHash } from "node:crypto";
import { basename } from "node:path";
import { Discard, type Handlers, Retry, Snooze } from "#jobcell";
import { charge } from "./billing.js";

// As packages do when they load.
const { random } = Math;
random();

export default {
  "App\\Jobs\\Echo": (params, job) => ({ params, raw: job.rawParams }),
  "js.random": () => [Math.random(), random(), crypto.randomUUID()],
  "js.node": () =>
    createHash("sha256")
      .update(Buffer.from(basename("/YWJj"), "base64"))
      .digest("hex"),
  "js.log"(_, job) {
    console.log("printed", { n: 1 }, new Error("caught"));
    job.log("warn", "logged");
  },
  async "js.throw"() {
    await charge({ owner: "Émile" });
  },
  "js.discard"() {
    throw new Discard("hopeless");
  },
  "js.bigint": () => 1n,
  "js.retry"() {
    throw new Retry("busy", { afterMs: 3_600_000 });
  },
  "js.snooze"() {
    throw new Snooze(3_600_000);
  },
  async "js.fetch"({ url }: { url: string }) {
    const request = { method: "POST", headers: { "x-token": "t" }, body: "ping", signal: AbortSignal.timeout(600_000) };
    const response = await fetch(url, request);
    return { status: response.status, body: await response.json() };
  },
  "js.resume"(_, job) {
    const { store } = job;
    const runs = store.increment("runs");
    job.push("js.follow-up", { attempt: job.attempt });
    job.progress(job.attempt, 2, "steps");
    const saved = job.checkpoint();
    if (!saved) {
      job.saveCheckpoint({ step: 1 });
      store.set("scratch", new Uint8Array([255]));
      throw new Error("interrupted");
    }
    const scratch = store.getBytes("scratch")?.[0];
    store.delete("scratch");
    return { runs, saved, scratch, left: store.has("scratch"), keys: [...store.keys()], hi: job.setting("greeting") };
  },
  "js.follow-up"({ attempt }: { attempt: number }, job) {
    job.store.set("from", `attempt ${attempt}`);
  },
  "js.read": ({ key }: { key: string }, job) => job.store.get(key),
  "js.push": (params: { class: string }, job) => job.push(params.class),
  "js.batch": (_, job) => job.pushBatch([{ class: "js.random", unique: "one" }], { class: "js.random" }),
} satisfies Handlers;
