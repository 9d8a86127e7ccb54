//! Decides which jobs are fetched, held and started. It does no I/O and reads no clock: each method is told of an event
//! and the time, and returns what is to be done.
//!
//! | file | decides |
//! | --- | --- |
//! | `state` | nothing: it takes each event to the parts below |
//! | `queue_state`, `gates`, `handler` | nothing: they are what it knows of a queue, its held jobs, and a handler |
//! | `fetching` | what to ask Redis for, and when |
//! | `queue_selector` | which queue may reserve next |
//! | `admission` | whether a reserved job runs, is held or is dropped |
//! | `follow_ups` | whose jobs push more than the worker can look through |
//! | `run_queue` | which admitted job starts next |
//! | `prefetch` | how many jobs can start soon |
//! | `shares`, `memory` | who has the slots, the entry bytes and the memory |
//! | `eviction` | which jobs make way, when waiting would never end |

mod admission;
mod eviction;
mod fetching;
mod follow_ups;
mod gates;
mod handler;
mod memory;
mod prefetch;
mod queue_selector;
mod queue_state;
mod run_queue;
mod shares;
#[cfg(test)]
mod simulation;
mod state;

pub use self::admission::{Admission, Candidate};
pub use self::fetching::{BUSY_TICK, Command, Unfinished};
pub use self::handler::{Availability, Handler};
pub use self::memory::TaskId;
pub use self::queue_state::LOOK_EVERY;
pub use self::run_queue::{Start, Ticket};
pub use self::state::{Scheduler, Settings};
