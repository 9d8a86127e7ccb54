use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use jiff::Timestamp;
use jobcell::internals::{Missed, Schedule, Timing};
use jobcell::internals::{Queue, Redis};

use crate::support::*;

#[test]
fn each_tick_fires_once_however_many_workers_run() {
    let stage = Stage::with_probe("");
    let mut fleet = Fleet::start(&stage, "");
    let began = now_micros();
    stage.run(r#"schedule add beat probe '{"tag":"beat"}' --every 1s"#).ok();
    fleet.await_starts(2);
    fleet.kill(|_| true);
    assert!(fleet.await_starts(5).iter().all(|start| start.tag == "beat"));
    assert_eq!(stage.run("schedule list --json").json()["timing"], json!({ "every": "1s" }));
    stage.run("schedule remove beat").ok();
    let ticks = (now_micros() - began) / 1_000_000;
    stage.reaches(json!({ "ready": 0, "processing": 0 }));
    assert!(stage.status()["done"].as_u64().unwrap() <= ticks);
    stage.run("schedule remove beat").fails(1, &["no schedule"]);
}

/// Three workers' views of one queue, under a clock that the test moves.
struct Clocked {
    queues: [Queue; 3],
    seconds: Arc<AtomicI64>,
}

impl Clocked {
    async fn new(server: &Server, start: &str, line: &str, missed: Missed) -> Self {
        let seconds = Arc::new(AtomicI64::new(start.parse::<Timestamp>().unwrap().as_second()));
        let (redis, clock) = (Redis::connect(&server.url()).await.unwrap(), seconds.clone());
        let queue = Queue::open(&redis, &format!("{start}{line}{missed:?}")).await.unwrap();
        let queue = queue.with_clock(move || Timestamp::from_second(clock.load(Relaxed)).unwrap());
        let timing = Timing::Cron { line: line.into(), zone: "America/New_York".into() };
        let params = serde_json::from_str("[]").unwrap();
        queue
            .set_schedule(&Schedule { name: "s".into(), timing, job_class: "A".into(), params, missed, unique: false })
            .await
            .unwrap();
        Self { queues: [(); 3].map(|()| queue.with_connection(redis.dedicated())), seconds }
    }

    /// Returns how many jobs there are in all.
    async fn wait(&self, minutes: i64) -> u64 {
        self.seconds.fetch_add(minutes * 60, Relaxed);
        futures_util::future::try_join_all(self.queues.iter().map(Queue::fire_schedules)).await.unwrap();
        self.queues[0].counts().await.unwrap().ready
    }
}

#[tokio::test]
async fn three_workers_push_one_job_for_each_tick_across_both_clock_changes() {
    let server = Server::start("");
    for start in ["2027-03-13T00:01Z", "2027-11-06T00:01Z"] {
        for (line, ticks) in [("30 1 * * *", 3), ("30 2 * * *", 3), ("0 * * * *", 72)] {
            let (clocked, mut jobs) = (Clocked::new(&server, start, line, Missed::Once).await, 0);
            for _ in 0..72 * 3 {
                jobs = clocked.wait(20).await;
            }
            assert_eq!(jobs, ticks, "{line} from {start}");
        }
    }
}

#[tokio::test]
async fn missed_ticks_come_to_one_job_or_to_none() {
    let server = Server::start("");
    for (missed, owed) in [(Missed::Once, 1), (Missed::Skip, 0)] {
        let clocked = Clocked::new(&server, "2027-06-01T00:30Z", "0 * * * *", missed).await;
        assert_eq!([clocked.wait(600).await, clocked.wait(30).await], [owed, owed + 1]);
    }
}

#[test]
fn a_schedule_that_could_never_fire_is_refused_when_it_is_set() {
    let stage = Stage::new();
    stage.run("schedule add s x --cron '61 * * * *'").fails(2, &["not a cron line"]);
    stage.run("schedule add s x --cron '0 0 31 2 *'").fails(2, &["never comes"]);
    stage.run("schedule add s x --cron '0 0 * * *' --zone Europe/Berln").fails(2, &["Europe/Berlin"]);
    stage.run("schedule add s x --every 10ms").fails(2, &["at least 1s"]);
    stage.run("schedule add s x {oops} --every 1m").fails(2, &["not valid JSON"]);
    assert_eq!(stage.keys("*"), [""; 0]);
}
