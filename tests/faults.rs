//! What can go wrong with one Redis server, or on the way to it.

mod bounds;
mod idle;
mod load;
mod network;
mod resending;
mod restarts;
mod settings;

use crate::support::*;

/// Runs `test` once for each driver, side by side, each on a server with these options.
fn on_both_drivers(options: &str, test: impl Fn(Stage) + Sync) {
    let test = &test;
    std::thread::scope(|scope| {
        for driver in ["list", "stream"] {
            let run = move || {
                let stage = Stage::on(Server::start(options));
                stage.run(&format!("status --driver {driver}")).ok();
                test(stage);
            };
            std::thread::Builder::new().name(driver.to_owned()).spawn_scoped(scope, run).unwrap();
        }
    });
}

/// How many runs these workers have begun. They are stopped, so that every line is in.
fn stop_and_count_starts(workers: &mut [Running]) -> usize {
    workers.iter_mut().for_each(Running::stop);
    workers.iter().map(|worker| worker.events("start").len()).sum()
}

/// Redis's clock, in Unix seconds.
fn now(stage: &Stage) -> u64 {
    stage.redis.call::<(u64, u64)>("TIME").0
}

/// Waits until each of the `workers` that hold a lease has renewed it for `millis` more.
fn await_renewals(stage: &Stage, workers: usize, millis: u64) {
    let expiries = || -> Vec<u64> {
        let leases: Vec<(String, u64)> = stage.redis.call("ZRANGE quiote_queue:leases 0 -1 WITHSCORES");
        assert_eq!(leases.len(), workers, "a lease was taken");
        leases.into_iter().map(|(_, expiry)| expiry).collect()
    };
    let latest = expiries()[workers - 1];
    until("leases to be renewed", || expiries()[0] > latest + millis);
}
