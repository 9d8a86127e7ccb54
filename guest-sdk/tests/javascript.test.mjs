import assert from "node:assert/strict";
import { test } from "node:test";
import { Discard, Retry, Snooze } from "../js/index.js";
import { TestWorker } from "../js/testing.js";

test("an exact class beats the longest prefix", async () => {
  const worker = new TestWorker({ "a*": () => "short", "a.b*": () => "long", "\\a.b.c": () => "exact" });
  const results = await Promise.all(["a.x", "\\a.b.x", "a.b.c"].map((name) => worker.run(name)));
  assert.deepEqual(results, ["short", "long", "exact"]);
  await assert.rejects(worker.run("constructor"), Discard);
});

test("each spelling of no params is an empty object", async () => {
  const worker = new TestWorker({ echo: (params) => params });
  for (const none of [null, [], {}]) assert.deepEqual(await worker.run("echo", none), {});
  assert.deepEqual(await worker.run("echo", { length: 0 }), { length: 0 });
});

test("a failed attempt keeps its checkpoint and its writes, and pushes nothing", async () => {
  const worker = new TestWorker({
    resume(_, job) {
      job.push("next", { runs: job.store.increment("runs") }, { delayMs: 1.5 });
      if (job.checkpoint()) return job.checkpoint();
      job.saveCheckpoint({ step: 1 });
      throw new Retry("again");
    },
  });
  await assert.rejects(worker.run("resume", {}, { uid: "u" }), Retry);
  assert.deepEqual(await worker.run("resume", {}, { uid: "u" }), { step: 1 });
  assert.deepEqual(worker.pushed, [{ class: "next", params: { runs: 2 }, delayMs: 2 }]);
});

test("values that the host would misread are refused", () => {
  const { store } = new TestWorker({ any() {} });
  assert.throws(() => store.increment("n", -1), RangeError);
  assert.throws(() => store.set("n", 1), TypeError);
  assert.throws(() => new Snooze(Number.NaN), RangeError);
  assert.equal(new Retry("late", { afterMs: -5 }).afterMs, 0);
  assert.throws(() => new TestWorker({ any: "text" }), /not a function/);
});
