// What the engine's Rust crate gives its library. Each part is a file in `src`. A string must be well formed.

import type { Bucket, Host } from "../sdk/host.js";

export interface Native extends Files, Job, Loader, Resolver, Syntax, System {}

interface Files {
  readText(path: string): string;
}

interface Job extends Omit<Host, "bucket" | "increment"> {
  storeGet: Bucket["get"];
  storeSet: Bucket["set"];
  storeDelete: Bucket["delete"];
  storeExists: Bucket["exists"];
  storeKeys: Bucket["keys"];
  storeIncrement: Host["increment"];
}

interface Loader {
  setModuleHooks(hooks: {
    /** Gives the module's name. */
    resolve(importer: string, specifier: string): string;
    source(name: string): string;
    meta(name: string, meta: Record<string, unknown>): void;
  }): void;
  /** Runs a script that is not a module, and gives its value. */
  evaluate(source: string, path: string): unknown;
  importNow(path: string): Record<string, unknown>;
}

interface Resolver {
  /** `isEmpty` is for a file that a package's `browser` field leaves out. */
  resolve(
    importer: string,
    specifier: string,
    isRequire: boolean,
  ): { path?: string; isInModulePackage?: boolean; isEmpty?: boolean; problem?: string };
}

interface Syntax {
  /** `origins` has a line and a column of `code`, and then the line that it came from, for each stretch in order. */
  transpile(path: string, source: string): { code: string; origins: Uint32Array };
  outline(source: string): Outline;
}

export interface Outline {
  /** In order. */
  imports: string[];
  /** Each specifier with a name that is taken from it, or `*`. */
  names: [string, string][];
  /** Those among the declarations that it opens with. */
  requires: string[];
  onlyDeclares: boolean;
}

interface System {
  print(text: string): void;
  trap(message: string): never;
  /** Milliseconds on a clock that never goes back, and stands still between the top level and a job. */
  now(): number;
  sleep(ms: number): void;
  random(): number;
  /** Up to 1 MiB. */
  randomBytes(length: number): Uint8Array;
}
