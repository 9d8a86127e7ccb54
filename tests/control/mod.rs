//! What runs when. Each feature is shown on two workers, one of which is killed along the way.

mod batches;
mod canaries;
mod cancelling;
mod changes;
mod limits;
mod schedules;
mod steering;
