// Runs a group of cases under Node, and prints what the sandbox must also give: node run.js GROUP [PARAMS]

import handlers from "./src/index.js";

const [group, params = "{}"] = process.argv.slice(2);
// As in a worker, something other than the cases keeps the event loop going.
setInterval(() => {}, 1000);
const results = await handlers[`platform.${group}`](JSON.parse(params));
process.stdout.write(`${JSON.stringify(results)}\n`, () => process.exit());
