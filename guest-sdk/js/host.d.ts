// What the SDK needs of whatever runs it, in the shapes of the WIT: the worker, or its stand-in in tests.

export type Level = "debug" | "info" | "warn" | "error";

export interface JobRecord {
  uid: string;
  jobClass: string;
  params: string;
  attempt: number;
  maxAttempts: number;
}

export interface FollowUpRecord {
  jobClass: string;
  params: string;
  delayMs: bigint;
  unique?: string;
}

export type Failure =
  | { tag: "retry"; val: { message: string; afterMs?: number } }
  | { tag: "discard"; val: string }
  | { tag: "snooze"; val: number };

export interface Bucket {
  get(key: string): Uint8Array | undefined;
  set(key: string, value: Uint8Array): void;
  delete(key: string): void;
  exists(key: string): boolean;
  listKeys(cursor?: bigint): { keys: string[]; cursor?: bigint };
}

export interface Host {
  log(level: Level, message: string): void;
  progress(done: bigint, total: bigint | undefined, note: string): void;
  checkpoint(): string | undefined;
  saveCheckpoint(state: string): void;
  push(job: FollowUpRecord): string;
  pushBatch(jobs: FollowUpRecord[], then?: FollowUpRecord): string;
  setting(key: string): string | undefined;
  bucket: Bucket;
  increment(key: string, delta: bigint): bigint;
}
