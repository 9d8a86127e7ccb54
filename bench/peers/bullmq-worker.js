import { Worker } from "bullmq";
import processor from "./bullmq-processor.js";

const { port, concurrency, sandbox } = JSON.parse(process.argv[2]);
const worker = new Worker("bench", sandbox ? new URL("bullmq-processor.js", import.meta.url) : processor, {
  connection: { host: "127.0.0.1", port },
  concurrency,
  useWorkerThreads: sandbox === "threads",
});
process.on("SIGTERM", () => worker.close().then(() => process.exit()));
await worker.waitUntilReady();
console.log("ready");
