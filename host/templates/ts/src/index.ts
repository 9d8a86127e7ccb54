import { Discard, type Handlers } from "#jobcell";

/** An exception retries the job; a `Discard` gives up on it at once. */
function greet({ name }: { name?: string }): { greeting: string } {
  if (!name) throw new Discard("there is nobody to greet");
  return { greeting: `Hello, ${name}!` };
}

// A class that you add here goes in handler.toml too.
export default {
  "{{name}}": greet,
} satisfies Handlers;
