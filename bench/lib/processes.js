// Child processes, none of which outlives the benchmark.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const children = new Set();
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/** Starts a process, and resolves once it prints a line with `ready` in it. `onLine` gets every line. */
export async function start(program, args, { ready, env, onLine }) {
  const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  children.add(child);
  const exited = once(child, "exit").finally(() => children.delete(child));
  await new Promise((resolve, reject) => {
    let last = "";
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        last = line;
        if (line.includes(ready)) resolve();
        onLine?.(line);
      });
    }
    exited.then(() => reject(new Error(`${program} exited: ${last}`)), reject);
  });
  return {
    pid: child.pid,
    /** Resident memory, now or at its peak. Linux only. */
    mebibytes(field = "VmHWM") {
      return readFileSync(`/proc/${child.pid}/status`, "utf8").match(`${field}:\\s+(\\d+)`)[1] / 1024;
    },
    async stop(signal = "SIGKILL") {
      child.kill(signal);
      await exited;
    },
  };
}

/** Resolves, once `check` holds, to the seconds that took. */
export async function until(what, check, patienceSeconds = 600) {
  const began = performance.now();
  const seconds = () => (performance.now() - began) / 1000;
  while (!(await check())) {
    if (seconds() > patienceSeconds) throw new Error(`gave up waiting for ${what}`);
    await sleep(Math.min(2 + seconds() * 10, 50));
  }
  return seconds();
}
