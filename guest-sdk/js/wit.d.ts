// The interfaces that the component imports, as jco binds them. A WIT `result` returns its value or throws.

declare module "jobcell:job/context@0.1.0" {
  type Host = import("./host.js").Host;
  export const log: Host["log"];
  export const progress: Host["progress"];
  export const checkpoint: Host["checkpoint"];
  export const saveCheckpoint: Host["saveCheckpoint"];
  export const push: Host["push"];
  export const pushBatch: Host["pushBatch"];
}

declare module "wasi:config/store@0.2.0-rc.1" {
  export function get(key: string): string | undefined;
}

declare module "wasi:keyvalue/store@0.2.0-draft" {
  export function open(name: string): import("./host.js").Bucket;
}

declare module "wasi:keyvalue/atomics@0.2.0-draft" {
  export function increment(bucket: import("./host.js").Bucket, key: string, delta: bigint): bigint;
}
