// Deploying, starting, and sitting idle.
import { execFileSync } from "node:child_process";
import { openSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BINARY, component, Jobcell, withJobcell } from "../lib/jobcell.js";
import { alternate, ratio, seconds, show } from "../lib/report.js";

const [PROJECT, CLASS, PARAMS] = ["examples/markdown", "markdown.render", '{"markdown":"# Hi"}'];

/** The worker and the deployer have separate, empty caches, as they would on two machines. */
function cycle() {
  return withJobcell(async ({ redis }) => {
    const [deployer, host] = ["deployer", "host"].map(
      (name) => new Jobcell(redis, { JOBCELL_CACHE_DIR: join(redis.dir, name) }),
    );
    const stdio = [openSync(component(PROJECT)), openSync(join(redis.dir, "compiled"), "w"), "inherit"];
    const compile = await seconds(() => execFileSync(BINARY, ["compile"], { stdio }));
    const worker = await host.work();
    const deploy = await seconds(() => {
      deployer.deploy(PROJECT, CLASS);
      deployer.run("push", CLASS, PARAMS, "--wait");
    });
    await worker.stop("SIGTERM");
    deployer.run("push", CLASS, PARAMS);
    const warm = await seconds(() => host.run("work", "--max-jobs", 1));
    return {
      "ms to compile": compile * 1e3,
      "ms from deploy to first job": deploy * 1e3,
      "ms to start, run one job and exit": warm * 1e3,
    };
  });
}

function idle() {
  return withJobcell(async (jobcell) => {
    jobcell.deploy(PROJECT, CLASS);
    const worker = await jobcell.work();
    const tasks = `/proc/${worker.pid}/task`;
    const nanos = () =>
      readdirSync(tasks).reduce(
        (sum, task) => sum + Number.parseInt(readFileSync(`${tasks}/${task}/schedstat`, "utf8"), 10),
        0,
      );
    const before = nanos();
    await sleep(10_000);
    const figures = { MiB: worker.mebibytes("VmRSS"), "% of a core": (nanos() - before) / 1e8 };
    await worker.stop();
    return figures;
  });
}

export default async function startup() {
  const [compile, deploy, warm] = Object.values(
    (await alternate({ "the Markdown example": cycle }))["the Markdown example"],
  );
  ratio("deploy to first job ÷ compile", deploy, compile);
  ratio("a warm start ÷ deploy to first job", warm, deploy);
  show("an idle worker", await idle());
}
