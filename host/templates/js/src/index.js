import { Discard } from "#jobcell";

/**
 * An exception retries the job; a `Discard` gives up on it at once.
 * @type {import("#jobcell").Handler<{ name?: string }>}
 */
function greet({ name }) {
  if (!name) throw new Discard("there is nobody to greet");
  return { greeting: `Hello, ${name}!` };
}

// A class that you add here goes in handler.toml too.
export default {
  "{{name}}": greet,
};
