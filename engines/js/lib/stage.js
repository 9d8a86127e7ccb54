// Whether a job is running yet. Before that, all that is made goes into a snapshot that every job starts from.

export let isTopLevel = true;

export function endTopLevel() {
  isTopLevel = false;
}

/** @param {string} what */
export function refuseAtTopLevel(what) {
  if (isTopLevel) {
    throw new Error(`${what} cannot be used at the top level, which runs once for all jobs; move it into a handler`);
  }
}
