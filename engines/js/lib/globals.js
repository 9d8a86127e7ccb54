// What scripts find in `globalThis`, besides the language's own.

import { setTimeout } from "./event-loop.js";
import { native } from "./native.js";

// QuickJS's own generator would give every job the numbers that follow the snapshot's.
Math.random = native.random;

Object.assign(globalThis, {
  setTimeout,
  console: { log: (/** @type {unknown[]} */ ...values) => native.print(`${values.join(" ")}\n`) },
  TextEncoder: class {},
  TextDecoder: class {},
});
