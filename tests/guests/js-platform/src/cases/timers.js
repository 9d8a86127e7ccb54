import promises from "node:timers/promises";
import { promisify } from "node:util";
import { failures, sleep, times } from "../helpers.js";

/** What `start` notes within a short while. */
async function noted(start) {
  const notes = [];
  await sleep(1);
  start((note) => notes.push(note));
  await sleep(150);
  return notes;
}

export default {
  "timers fire in order": () =>
    noted((note) => [80, 0, 40, 40, -1, Number.NaN].map((ms, n) => setTimeout(note, ms, n))),
  "ticks and reactions come before tasks": () =>
    noted((note) =>
      setTimeout(() => {
        setTimeout(note, 20, "timeout");
        setImmediate(note, "immediate");
        Promise.resolve().then(() => process.nextTick(note, "later tick"));
        queueMicrotask(() => note("microtask"));
        process.nextTick(note, "tick");
      }),
    ),
  "reactions run between timers": () =>
    noted((note) => times(2, (n) => setTimeout(() => note(n) && queueMicrotask(() => note("reaction")), 5))),
  "timers are cleared by object or by number": () =>
    noted((note) => {
      const timers = times(50, (n) => setTimeout(note, 5, n));
      for (const [n, timer] of timers.entries()) if (n % 10) clearTimeout(n % 2 ? timer : Number(timer));
      clearImmediate(setImmediate(note, "immediate"));
      clearTimeout(undefined);
    }),
  async "an interval repeats until it is cleared"() {
    let runs = 0;
    await new Promise((resolve) => {
      const interval = setInterval(() => ++runs === 3 && resolve(clearInterval(interval)), 2);
    });
    await sleep(20);
    return runs;
  },
  "a timer is refreshed unless it has been cleared": () =>
    new Promise((resolve) => {
      const notes = [];
      setTimeout(() => notes.push("cleared"), 1)
        .close()
        .refresh();
      const timer = setTimeout(() => (notes.push("fired") < 2 ? timer.refresh() : resolve(notes)), 5);
    }),
  "a timer that is not waited for still fires": () =>
    noted((note) => {
      const timer = setTimeout(note, 5, "fired");
      note([timer.hasRef(), timer.unref().hasRef()]);
    }),
  async "immediates do not hold up timers"() {
    let hasFired = false;
    sleep(5).then(() => {
      hasFired = true;
    });
    while (!hasFired) await promises.setImmediate();
    return hasFired;
  },
  async "the clocks agree"() {
    const [start, precise] = [performance.now(), process.hrtime.bigint()];
    await sleep(30);
    const drift = Math.abs(performance.timeOrigin + performance.now() - Date.now());
    return [performance.now() - start > 25, process.hrtime.bigint() - precise > 25_000_000n, drift < 1000];
  },
  "marks are measured"() {
    performance.mark("a", { startTime: 2 });
    performance.mark("b", { startTime: 7 });
    return [performance.measure("c", "a", "b").duration, performance.getEntriesByType("mark").map(({ name }) => name)];
  },
  "timers as promises": async () => [
    await promises.setTimeout(1, "a"),
    await promisify(setTimeout)(1, "b"),
    await failures(
      () => promises.setTimeout(60_000, 0, { signal: AbortSignal.timeout(1) }),
      () => setTimeout("code"),
    ),
  ],
};
