//! One file for each section. Every page makes a bounded number of bounded calls, whatever the size of the queue.

pub mod dead;
pub mod handlers;
pub mod jobs;
pub mod overview;
