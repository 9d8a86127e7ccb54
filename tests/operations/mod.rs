//! What an operator sees and does.

mod dashboard;
mod producers;
mod readiness;
mod telemetry;
