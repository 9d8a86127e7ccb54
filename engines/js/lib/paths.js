// Where the worker puts a script's files.

export const APP = "/jobcell/app/";
export const PACKAGES = "/jobcell/packages/";
export const ENGINE = "/jobcell/engine/";

/**
 * With paths as they are in the script's own folder.
 * @param {string} text
 */
export function shorten(text) {
  return text.replaceAll(APP, "").replaceAll(PACKAGES, "");
}
