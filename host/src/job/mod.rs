//! What a job is and what becomes of it. Nothing here does I/O.

mod batch;
mod class;
mod dead_letter;
mod entry;
mod event;
mod gate;
mod json;
mod limits;
mod new_job;
mod outcome;
mod policy;
mod ran;
mod services;
mod settlement;
mod storage;
mod trace;

pub use batch::{Batch, FollowUps, NewBatch};
pub use class::{Pattern, Routes, check_class, normal_class};
pub use dead_letter::DeadLetter;
pub use entry::{Entry, MAX_ENTRY_BYTES, Malformed, Metadata, random_uid};
pub use event::{Event, Happening};
pub use gate::{Gate, Lane};
pub use json::{UnknownFields, explain_json};
pub use limits::{GateLimits, Limit, Limits, RateLimit};
pub use new_job::{Due, NewJob, from_unix_seconds};
pub use outcome::{Failure, JobResult, Kind, Outcome, Usage, Verdict};
pub use policy::{Action, Backoff, Policy};
pub use ran::Ran;
pub use services::{BYTES_PER_KEY, KeyChange, KeyChanged, Progress, Services};
pub use settlement::{Effects, End, Settlement};
pub use storage::{BYTES_PER_ITEM, Charge, JobCharge, Needs, NoRoom, StorageUsed, Stored};
pub use trace::Trace;
