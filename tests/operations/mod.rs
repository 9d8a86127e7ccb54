//! What an operator sees and does.

mod dashboard;
mod producers;
mod telemetry;

use crate::support::Running;

/// The address in the line that says where something is served.
fn address_of(process: &Running, what: &str) -> String {
    let line = process.logs(what);
    line["message"].as_str().unwrap().split('/').nth(2).unwrap().to_owned()
}
