// jco adds to the WIT what its stand-ins for Node's modules import, so it gets a copy.

import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/**
 * Puts each WASI package where jco would put it. jco then keeps ours, rather than defining the package twice.
 * @param {string} from
 * @param {string} to
 * @returns {string[]} The files that it read.
 */
export function copyWit(from, to) {
  rmSync(to, { recursive: true, force: true });
  const list = (/** @type {string} */ folder) =>
    readdirSync(join(from, folder)).flatMap((name) => (name.endsWith(".wit") ? join(folder, name) : []));
  const files = [...list("."), ...list("deps")];
  for (const file of files) {
    const text = readFileSync(join(from, file), "utf8");
    const [, name, version] = /^package wasi:(\w+)@(.+);/m.exec(text) ?? [];
    const copy = join(to, name ? `deps/wasi-${name}-${version}/package.wit` : file);
    mkdirSync(dirname(copy), { recursive: true });
    writeFileSync(copy, text);
  }
  return files.map((file) => join(from, file));
}
