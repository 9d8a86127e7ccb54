//! Jobs through three workers while everything around them fails. `scripts/chaos` is the long run.
//!
//! The seed fixes the jobs and the faults, but not where in a worker's work each fault lands.

mod fleet;
mod workload;

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::prelude::*;

use self::fleet::{Fleet, LEASE, WORKERS};
use self::workload::Workload;
use crate::deploys::probe_variant;
use crate::support::*;

const POLICY: &str = "--max-attempts 3 --backoff 100ms --timeout 5m --keep-results 1h";

const LIMITS: &str = "--rate 5000/1s --max-concurrent 200 --key /tag --max-concurrent-per-key 50";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Pause,
    CutAll,
    LoseReply,
    Deploy,
    RestartRedis,
}

const FAULTS: [Fault; 6] =
    [Fault::Kill, Fault::Pause, Fault::CutAll, Fault::LoseReply, Fault::Deploy, Fault::RestartRedis];

/// Pushes `jobs` in `waves`, and meets each wave with one fault.
fn run(driver: &str, jobs: usize, waves: usize) {
    let (began, mut random) = (Instant::now(), StdRng::seed_from_u64(seed()));
    println!("chaos on the {driver} driver: seed {}, {jobs} jobs", seed());
    let mut stage = Stage::on(Server::start("--appendonly yes --appendfsync always"));
    for name in ["probe", "capable", "bare"] {
        stage.deploy(name, &format!("--name {name} --class {name} --push-class bare {POLICY}"));
    }
    stage.deploy("probe", &format!("--name limited --class limited {LIMITS} {POLICY}"));
    let proxy = Proxy::to(&stage.redis);
    let mut fleet = Fleet::start(&stage, &format!("--driver {driver} --redis {}", proxy.url()));
    let mut faults = Vec::from_iter(FAULTS.into_iter().cycle().take(waves));
    faults.shuffle(&mut random);

    let (mut workload, mut tally, mut deploy) = (Workload::default(), BTreeMap::new(), None::<Running>);
    for fault in faults {
        workload.push(&stage, jobs / waves, &mut random);
        let ended = counter(&stage, "done");
        fleet.until("the wave to be under way", || counter(&stage, "done") > ended || is_empty(&stage));
        let (victim, times) = (random.random_range(0..WORKERS), tally.entry(fault).or_insert(0));
        *times += 1;
        match fault {
            Fault::Kill => fleet.replace(victim, &stage),
            Fault::Pause => fleet.pause(victim, LEASE.mul_f64(random.random_range(0.5..3.0))),
            Fault::CutAll => proxy.cut_all(),
            Fault::LoseReply => {
                proxy.cut_at(Moment::After, |command| command.windows(8).any(|part| part == br#""action""#));
                fleet.until("the reply to a settlement to be lost", || proxy.has_cut() || is_empty(&stage));
            }
            Fault::Deploy => {
                finish_deploy(&mut fleet, deploy.take());
                // From the top, clear of the variants that other tests evict from the shared compile cache.
                let wasm = probe_variant(&stage, u8::MAX - *times as u8);
                deploy = Some(stage.start(&format!("deploy '{wasm}' --class probe {POLICY}")));
            }
            Fault::RestartRedis => {
                stage.redis.kill();
                sleep(LEASE.mul_f64(random.random_range(0.0..1.5)));
                stage.redis.restart();
            }
        }
        // What a fault leaves behind, such as an expired lease, is often still there for the next.
        let next_at = Instant::now() + Duration::from_millis(random.random_range(0..500));
        fleet.until("most of the wave to end", || {
            Instant::now() >= next_at && counter(&stage, "done") + jobs / waves / 2 >= workload.to_be_done()
        });
    }
    finish_deploy(&mut fleet, deploy);
    fleet.until("every job to end", || is_empty(&stage));
    fleet.until("dead workers' leases to go", || stage.redis.call::<usize>("ZCARD quiote_queue:leases") == WORKERS);
    fleet.until("the rate's starts to be forgotten", || stage.keys("quiote_queue:lanes").is_empty());
    let ((attempts, repeats), recovered) = (fleet.stop(), counter(&stage, "recovered"));
    let runs = format!("{attempts} attempts logged, {repeats} repeats, {recovered} jobs recovered from lost leases");
    assert!(repeats <= recovered, "only a job whose lease was lost may run twice, but there were {runs}");

    let ends = workload.account(&stage);
    assert_no_key_is_leaked(&stage);
    println!("faults: {tally:?}\n{ends}\n{runs}\ntook {:.0?}", began.elapsed());
}

fn counter(stage: &Stage, name: &str) -> usize {
    stage.redis.call::<Option<usize>>(&format!("HGET quiote_queue:meta {name}")).unwrap_or(0)
}

fn is_empty(stage: &Stage) -> bool {
    let status = stage.status();
    ["ready", "processing", "delayed", "held"].iter().all(|place| status[place] == 0)
}

/// A deploy runs beside later faults, and may fail only for want of Redis.
fn finish_deploy(fleet: &mut Fleet, deploy: Option<Running>) {
    let Some(mut deploy) = deploy else { return };
    fleet.until("the deploy to end", || !deploy.is_alive());
    assert!(deploy.exit_code() == Some(0) || deploy.count("Redis at") > 0);
}

fn assert_no_key_is_leaked(stage: &Stage) {
    stage.run("failed forget --all").ok();
    let lasting = "local found = {}
        for _, key in ipairs(redis.call('KEYS', '*')) do
          if redis.call('TTL', key) == -1 then found[#found + 1] = key end
        end
        return found";
    let mut keys: Vec<String> = stage.redis.query(redis::cmd("EVAL").arg(lasting).arg(0));
    let records: String = stage.redis.call::<Vec<String>>("HVALS {jobcell}:handlers").concat();
    let kept = [
        "quiote_queue:meta",
        "quiote_queue:stream",
        "quiote_queue:stored",
        "quiote_queue:batches",
        "quiote_queue:batch_order",
        "{jobcell}:meta",
        "{jobcell}:handlers",
        "{jobcell}:changes",
        "{jobcell}:grants",
    ];
    keys.retain(|key| match key.strip_prefix("{jobcell}:component:") {
        Some(digest) => !records.contains(digest),
        None => !kept.contains(&key.as_str()),
    });
    assert_eq!(keys, [""; 0]);
    assert_eq!([stage.redis.call("XLEN quiote_queue:stream"), counter(stage, "owned"), counter(stage, "held")], [0; 3]);
}

/// `TEST_CHAOS_JOBS` asks for a longer run.
fn run_as_asked(driver: &str) {
    let jobs: usize = std::env::var("TEST_CHAOS_JOBS").map_or(6000, |jobs| jobs.parse().unwrap());
    run(driver, jobs, (jobs / 10_000).max(2 * FAULTS.len()));
}

#[test]
fn the_list_driver_loses_nothing() {
    run_as_asked("list");
}

#[test]
fn the_stream_driver_loses_nothing() {
    run_as_asked("stream");
}
