//! What a worker tells of itself and its jobs: log lines, metrics, events and the counts behind the charts.

mod events;
mod memory_waits;
mod monitor;
mod outage;
mod recorder;
mod report;

pub use events::EventBuffer;
pub use memory_waits::MemoryWaits;
pub use monitor::Monitor;
pub use outage::Outage;
pub use recorder::Recorder;
pub use report::{Report, Run, started};
