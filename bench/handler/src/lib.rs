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
}

fn tiny(params: Params) -> Result {
    black_box(params.n);
    Ok(())
}
