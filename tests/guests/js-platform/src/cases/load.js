// More requests than the worker lets a job have open, and more bytes than the job has memory.

import { failures, sleep, times } from "../helpers.js";

const MANY = 40;
const LARGE_BLOCKS = 1000;

async function inTurn(count, work) {
  const results = [];
  for (let n = 0; n < count; n++) results.push(await work());
  return results;
}

async function lengthOf(response) {
  let length = 0;
  for await (const chunk of response.body) length += chunk.length;
  return length;
}

const sum = (numbers) => numbers.reduce((total, number) => total + number);

export default {
  "thousands of requests in turn": async (origin) =>
    sum(await inTurn(2000, async () => (await (await fetch(`${origin}/status?code=200`)).text()).length)),
  "hundreds of requests at once": async (origin) =>
    sum(
      await Promise.all(times(600, async () => (await fetch(`${origin}/echo`, { method: "POST", body: "x" })).status)),
    ),
  "responses with no body": async (origin) => (await inTurn(MANY, () => fetch(`${origin}/status?code=204`))).length,
  "responses that are cancelled": async (origin) =>
    (await inTurn(MANY, async () => (await fetch(`${origin}/stall`)).body.cancel())).length,
  "endless responses that are dropped": async (origin) =>
    sum(await inTurn(MANY, async () => (await fetch(`${origin}/blocks?count=Infinity`)).status)),
  "stalled responses that are dropped after one read": async (origin) =>
    sum(await inTurn(MANY, async () => (await (await fetch(`${origin}/stall`)).body.getReader().read()).value.length)),
  async "responses that are kept, and read later"(origin) {
    const responses = await Promise.all(times(MANY, () => fetch(`${origin}/blocks?count=4`)));
    return sum(await inTurn(MANY, () => lengthOf(responses.pop())));
  },
  async "responses that are kept half read"(origin) {
    const readers = await inTurn(20, async () => {
      const reader = (await fetch(`${origin}/blocks?count=4`)).body.getReader();
      await reader.read();
      return reader;
    });
    return (await Promise.all(readers.map((reader) => reader.read()))).map(({ done }) => done);
  },
  async "requests that are aborted while they wait their turn"(origin) {
    const signal = AbortSignal.timeout(50);
    const names = await Promise.all(times(MANY, () => failures(() => fetch(`${origin}/silent`, { signal }))));
    return [[...new Set(names.flat())], (await fetch(`${origin}/echo`)).status];
  },
  async "a large download, read slowly at first"(origin) {
    const response = await fetch(`${origin}/blocks?count=${LARGE_BLOCKS}`);
    await sleep(200);
    return lengthOf(response);
  },
  "a large download that is compressed": async (origin) =>
    lengthOf(await fetch(`${origin}/gzippedBlocks?count=${LARGE_BLOCKS}`)),
  async "a large upload"(origin) {
    let left = LARGE_BLOCKS;
    const pull = (controller) =>
      left-- > 0 ? controller.enqueue(new Uint8Array(64 << 10).fill(left)) : controller.close();
    return (await fetch(`${origin}/sum`, { method: "PUT", body: new ReadableStream({ pull }), duplex: "half" })).text();
  },
};
