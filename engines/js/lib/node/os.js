// Only what is true of the sandbox. A job is told nothing of the worker's machine.

import process from "./process.js";

export default {
  EOL: "\n",
  arch: () => process.arch,
  availableParallelism: () => 1,
  endianness: () => "LE",
  platform: () => process.platform,
  type: () => "WASI",
};
