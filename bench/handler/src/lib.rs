//! The benchmark's job, the same as its peers run: read one field of the params.

use std::hint::black_box;

use jobcell_guest::Result;
use serde::Deserialize;

jobcell_guest::handlers! {
    "tiny" => tiny,
}

#[derive(Deserialize)]
struct Params {
    n: i64,
    /// For the scenario that needs a fixed amount of computing.
    #[serde(default)]
    rounds: u64,
}

fn tiny(params: Params) -> Result {
    black_box((0..params.rounds).fold(params.n, |value, _| black_box(value.wrapping_mul(31))));
    Ok(())
}
