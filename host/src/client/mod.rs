//! The library's public face on the store.

mod consumer;
mod queue;

pub use consumer::{Consumer, Reservation};
pub use queue::{Queue, Redis};
