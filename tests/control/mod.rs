//! What runs when. Each feature is shown on two workers, one of which is killed along the way.

mod batches;
mod canaries;
mod limits;
mod schedules;
mod steering;
