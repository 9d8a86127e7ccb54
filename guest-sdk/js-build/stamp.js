import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { WORK } from "./paths.js";

/**
 * Makes `output`, unless it is there and none of the files that it was last made from has changed.
 * @param {string} output
 * @param {() => { read: string[], wrote?: string[] }} make
 */
export function unlessFresh(output, make) {
  const stamp = join(WORK, `${basename(output)}.inputs`);
  if (existsSync(output) && isCurrent(stamp)) return;
  // Written first, so that its time is the start of the work, by the file system's own clock.
  writeFileSync(stamp, "");
  const began = changed(stamp);
  const { read, wrote = [] } = make();
  // A file saved since then may have been read before the save.
  if (read.some((file) => changed(file) > began)) return;
  writeFileSync(stamp, JSON.stringify([...read, ...wrote].map((file) => [file, changed(file)])));
}

/** @param {string} stamp */
function isCurrent(stamp) {
  /** @type {[string, number][] | undefined} */
  const inputs = existsSync(stamp) ? JSON.parse(readFileSync(stamp, "utf8") || "null") : undefined;
  return inputs?.every(([file, time]) => changed(file) === time);
}

/** @param {string} file */
function changed(file) {
  return statSync(file, { throwIfNoEntry: false })?.ctimeMs ?? 0;
}
