// Tiny jobs in Python.
import { drainJobcell } from "../lib/jobcell.js";
import { alternate } from "../lib/report.js";

const JOBS = 60_000;

export default async function python() {
  const project = "bench/py-handler";
  await alternate({
    "jobcell, default settings": () => drainJobcell(JOBS, { project }),
    "jobcell, reused instances": () => drainJobcell(JOBS * 4, { project, flags: ["--isolation", "handler"] }),
  });
}
