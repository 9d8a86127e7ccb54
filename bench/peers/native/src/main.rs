//! `native-peer CLASS PARAMS_FILE COUNT` runs an example's own source natively, and prints the seconds that took.

use std::hint::black_box;
use std::time::Instant;

use jobcell_guest::Job;

#[path = "../../../../examples/markdown/src/lib.rs"]
mod markdown;
#[path = "../../../../examples/thumbnail/src/lib.rs"]
mod thumbnail;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().collect();
    let handlers = if args[1].starts_with("markdown") { &markdown::HANDLERS } else { &thumbnail::HANDLERS };
    let (job, began) = (Job::new(&args[1], std::fs::read_to_string(&args[2])?), Instant::now());
    for _ in 0..args[3].parse()? {
        black_box(handlers.run(&job).map_err(|failure| format!("{failure:?}"))?);
    }
    println!("{}", began.elapsed().as_secs_f64());
    Ok(())
}
