import assert from "node:assert/strict";
import { test } from "node:test";
import { TestWorker } from "#jobcell/testing";
import handlers from "./index.ts";

test("greets by name", async () => {
  const reply = await new TestWorker(handlers).run("{{name}}", { name: "Ada" });
  assert.deepEqual(reply, { greeting: "Hello, Ada!" });
});
