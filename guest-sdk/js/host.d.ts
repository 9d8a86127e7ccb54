// What the SDK needs of whatever runs it: the worker, or its stand-in in tests.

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
  delayMs: number;
  unique?: string;
}

export interface Bucket {
  get(key: string): Uint8Array | undefined;
  set(key: string, value: Uint8Array): void;
  delete(key: string): void;
  exists(key: string): boolean;
  keys(): string[];
}

export interface Host {
  log(level: Level, message: string): void;
  progress(done: number, total: number | undefined, note: string): void;
  checkpoint(): string | undefined;
  saveCheckpoint(state: string): void;
  push(job: FollowUpRecord): string;
  pushBatch(jobs: FollowUpRecord[], then?: FollowUpRecord): string;
  setting(key: string): string | undefined;
  bucket: Bucket;
  increment(key: string, delta: number): number;
}
