import assert from "node:assert/strict";
import { test } from "node:test";
import { Discard } from "#jobcell";
import { TestWorker } from "#jobcell/testing";
import handlers from "./index.js";

test("sums lines into orders, and reports bad ones", async () => {
  const worker = new TestWorker(handlers);
  const csv =
    "Order;Email;Quantity;Price\nA1;Ada@Example.com;2;1.299,90\nA2;b@example.com;two;5,00\nA1;ada@example.com;1;0,20";
  assert.deepEqual(await worker.run("transform.acme", { csv }), {
    orders: [{ id: "A1", email: "ada@example.com", items: 3, cents: 260000 }],
    rejected: [{ row: 2, problem: 'the quantity is "two"' }],
  });
  assert.equal(worker.progress?.done, 3);
});

test("gives up on an export with other columns", async () => {
  await assert.rejects(new TestWorker(handlers).run("transform.acme", { csv: "a,b\n1,2" }), Discard);
});
