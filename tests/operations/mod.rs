//! What an operator sees and does.

mod dashboard;
mod producers;
mod telemetry;
