import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Client from "ioredis";
import { start } from "./processes.js";

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Runs `work` against a new, empty Redis on a private loopback port, with a scratch folder. */
export async function withRedis(work) {
  const [port, dir] = [await freePort(), mkdtempSync(join(tmpdir(), "jobcell-bench-"))];
  const program = spawnSync("redis-server", ["--version"]).error ? "valkey-server" : "redis-server";
  const args = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", dir];
  const server = await start(program, args, { ready: "Ready to accept" });
  const client = new Client(port, "127.0.0.1");
  try {
    return await work({ port, dir, client, url: `redis://127.0.0.1:${port}` });
  } finally {
    client.disconnect();
    await server.stop();
    rmSync(dir, { recursive: true });
  }
}
