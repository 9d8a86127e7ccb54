// Rust jobs that each make one request to a local server.
import { join } from "node:path";
import { ROOT, withJobcell } from "../lib/jobcell.js";
import { start } from "../lib/processes.js";
import { freePort } from "../lib/redis.js";
import { show } from "../lib/report.js";

async function requests(path, count) {
  const host = `127.0.0.1:${await freePort()}`;
  const server = await start("node", [join(ROOT, "bench/peers/http-server.js"), host.split(":")[1]], {
    ready: "ready",
  });
  const figures = await withJobcell((jobcell) => {
    jobcell.deploy("tests/guests/capable", "get", "--allow-host", host, "--max-attempts", 1);
    jobcell.push(count, () => ({ job_class: "get", params: { url: `http://${host}${path}` } }));
    return jobcell.drain(count, ["--allow-host", host]);
  });
  const { connections, mostOpen } = await (await fetch(`http://${host}/counts`)).json();
  await server.stop();
  return { ...figures, "in flight": mostOpen, connections };
}

export default async function http() {
  show("a server that takes three seconds", await requests("/slow", 3000));
  show("a server that answers at once", await requests("/fast", 100_000));
}
