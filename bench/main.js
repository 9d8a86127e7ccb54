import { readdirSync } from "node:fs";
import { cpus, release } from "node:os";

const LONG = ["soak", "tenants"];
const all = readdirSync(new URL("scenarios", import.meta.url)).map((file) => file.replace(".js", ""));
const asked = process.argv.slice(2);
const unknown = asked.find((name) => !all.includes(name));
if (unknown) {
  console.error(`there is no scenario ${unknown}; choose among ${all.join(", ")}`);
  process.exit(2);
}

console.log(`${cpus().length} × ${cpus()[0].model}, kernel ${release()}, Node ${process.version}`);
for (const name of asked.length > 0 ? asked : all.filter((name) => !LONG.includes(name))) {
  console.log(`\n## ${name}`);
  const { default: scenario } = await import(`./scenarios/${name}.js`);
  await scenario();
}
