//! Drives the scheduler through random fleets of handlers, in made-up time. `TEST_SEED` runs one fleet.

mod fleet;
mod queue;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use self::fleet::{Job, Kind, MIB, Profile};
use self::queue::Queue;
use super::state::ENTRY_BYTES;
use super::{Admission, Candidate, Command, Scheduler, Settings, TaskId, Unfinished};
use crate::job::Usage;
use crate::share::HandlerId;

const FLEETS: u64 = 40;
const STEP: Duration = Duration::from_millis(25);
const EXCHANGES_PER_STEP: usize = 10;
/// For a handler with small jobs, that holds nothing. It may wait a second for each of the three pools in turn.
const LONGEST_WAIT_TO_START: Duration = Duration::from_millis(3500);
/// For any handler to have no job running, which is longest for a huge one behind other huge ones.
const LONGEST_IDLE: Duration = Duration::from_secs(120);
const LONGEST_RUN: Duration = Duration::from_hours(2);

struct Running {
    job: Job,
    done: Duration,
    resident: u64,
    /// `None` while it waits for memory.
    wakes_at: Option<Instant>,
}

struct Worker {
    scheduler: Scheduler<Rc<Profile>, Job>,
    settings: Settings,
    queue: Queue,
    running: BTreeMap<TaskId, Running>,
    jobs_in_hand: usize,
    entry_bytes: usize,
    /// By handler, how many jobs have not ended, and when it last had one running.
    unfinished: BTreeMap<HandlerId, (usize, Instant)>,
    neighbour: Rc<Profile>,
    now: Instant,
}

impl Worker {
    fn push(&mut self, handler: &Rc<Profile>) {
        self.queue.ready.push_back(Job {
            handler: handler.clone(),
            pushed_at: self.now,
            interruptions: 0,
            origin: None,
        });
        self.unfinished.entry(handler.id).or_insert((0, self.now)).0 += 1;
    }

    fn step(&mut self) {
        self.now += STEP;
        let tick = self.scheduler.tick(|_| true, self.now);
        for job in tick.put_back.into_iter().rev() {
            self.let_go(&job);
            self.queue.put_back(job);
            self.scheduler.note_ready(0, self.now);
        }
        tick.evict.into_iter().for_each(|task| self.evict(task));
        let due = self.running.iter().filter(|(_, running)| running.wakes_at.is_some_and(|time| time <= self.now));
        for task in Vec::from_iter(due.map(|(task, _)| *task)) {
            self.run_slice(task);
        }
        for _ in 0..EXCHANGES_PER_STEP {
            self.start_jobs();
            if !self.follow_command() {
                break;
            }
        }
        self.start_jobs();
        self.check();
    }

    /// Returns whether there may be more to do at once.
    fn follow_command(&mut self) -> bool {
        let unfinished = Unfinished { jobs: self.jobs_in_hand, ..Unfinished::default() };
        match self.scheduler.next_command(0, unfinished, self.now) {
            Command::Exchange(request) => self.exchange(request),
            Command::Wait { watches_ready: true, .. } if !self.queue.ready.is_empty() => {
                self.scheduler.note_ready(0, self.now)
            }
            Command::Wait { .. } => return false,
            other => panic!("nothing called for {other:?}"),
        }
        true
    }

    fn exchange(&mut self, request: crate::store::queue::FetchRequest) {
        let (reply, jobs) = self.queue.exchange(request);
        let candidates = Vec::from_iter(jobs.iter().map(|(job, pull)| Candidate {
            class: &job.handler.name,
            handler: Some(&job.handler),
            origin: pull.map(|index| &reply.request.pulls[index]),
            entry_bytes: job.handler.entry_bytes,
            crashes: 0,
            interruptions: job.interruptions,
            is_cancelled: false,
            is_in_wrong_lane: false,
        }));
        let admissions = self.scheduler.admit(0, &reply, &candidates, Duration::ZERO, self.now);
        for ((job, _), admission) in jobs.into_iter().zip(admissions) {
            match admission {
                Admission::Run(ticket) => {
                    (self.jobs_in_hand, self.entry_bytes) =
                        (self.jobs_in_hand + 1, self.entry_bytes + job.handler.entry_bytes);
                    self.scheduler.enqueue(ticket, job, self.now);
                }
                Admission::Hold(reason) => self.queue.hold(reason.gate(&job.handler.name, Some(&job.handler)), job),
                Admission::PutBack => self.queue.put_back(job),
                other => panic!("nothing called for {other:?}"),
            }
        }
        // In Redis, a lane that a job goes back to is reported as a gate that has opened.
        let gates =
            self.queue.gates().map(|(gate, jobs)| (gate.clone(), Some(jobs[0].handler.clone()), jobs.len() as u64));
        self.scheduler.end_survey(0, Some(gates.collect()), Duration::ZERO, self.now);
    }

    fn start_jobs(&mut self) {
        loop {
            if let Some(task) = self.scheduler.take_unblocked().into_iter().inspect(|task| self.run_slice(*task)).last()
            {
                assert!(
                    self.running.get(&task).is_none_or(|running| running.wakes_at.is_some()),
                    "it was given its memory"
                );
                continue;
            }
            let Some(start) = self.scheduler.start_next(|_| Some(()), self.now) else { return };
            if start.job.handler.id == self.neighbour.id && self.has_a_reserve() {
                let waited = self.now - start.job.pushed_at;
                assert!(waited <= LONGEST_WAIT_TO_START, "the neighbour waited {waited:?}");
            }
            self.running
                .insert(start.task, Running { job: start.job, done: Duration::ZERO, resident: 0, wakes_at: None });
            self.run_slice(start.task);
        }
    }

    /// With fewer slots there are too few to go round, and a newcomer waits for a job to end.
    fn has_a_reserve(&self) -> bool {
        self.settings.concurrency >= 16
    }

    fn run_slice(&mut self, task: TaskId) {
        let all_resident: u64 = self.running.values().map(|running| running.resident).sum();
        let Some(running) = self.running.get_mut(&task) else { return };
        let handler = running.job.handler.clone();
        let (mapped, resident) = handler.memory_after(running.done);
        running.wakes_at = None;
        if !self.scheduler.grow(task, mapped, self.now) {
            return;
        }
        let could_touch = all_resident - running.resident + mapped;
        assert!(could_touch <= self.settings.memory, "{} could take memory to {could_touch}", handler.name);
        running.resident = resident;
        if running.done < handler.length {
            (running.done, running.wakes_at) = (running.done + handler.stride(), Some(self.now + handler.stride()));
            self.scheduler.shrink(task, resident, self.now);
            return self.scheduler.set_computing(task, handler.kind == Kind::Slow, self.now);
        }
        let wall = handler.length.max(Duration::from_micros(20));
        let cpu = if handler.kind == Kind::Slow { wall } else { Duration::from_micros(20) };
        self.end(task, Some(&Usage { wall, cpu, peak_memory: mapped, has_paused: false }));
        self.unfinished.entry(handler.id).and_modify(|(jobs, last_ran)| (*jobs, *last_ran) = (*jobs - 1, self.now));
        self.unfinished.retain(|_, (jobs, _)| *jobs > 0);
    }

    fn evict(&mut self, task: TaskId) {
        let job = self.end(task, None);
        assert!(job.interruptions < 20, "a job of {} has used up its free runs", job.handler.name);
        self.queue.ready.push_back(Job { interruptions: job.interruptions + 1, pushed_at: self.now, ..job });
    }

    fn end(&mut self, task: TaskId, usage: Option<&Usage>) -> Job {
        let job = self.running.remove(&task).expect("it is running").job;
        self.scheduler.end(task, usage, self.now);
        self.let_go(&job);
        job
    }

    fn let_go(&mut self, job: &Job) {
        (self.jobs_in_hand, self.entry_bytes) = (self.jobs_in_hand - 1, self.entry_bytes - job.handler.entry_bytes);
    }

    fn check(&mut self) {
        assert!(self.running.len() <= self.settings.concurrency);
        assert!(self.entry_bytes as u64 <= ENTRY_BYTES);
        for running in self.running.values().filter(|running| running.wakes_at.is_some()) {
            self.unfinished.entry(running.job.handler.id).and_modify(|(_, last_ran)| *last_ran = self.now);
        }
        for (handler, (_, last_ran)) in &self.unfinished {
            let most = if self.has_a_reserve() { LONGEST_IDLE } else { LONGEST_IDLE * 3 };
            assert!(self.now - *last_ran <= most, "{handler:?} is starving");
        }
    }

    fn check_that_every_share_is_back(&self) {
        let shares = &self.scheduler.run_queue.shares;
        for pool in [&shares.slots, &shares.entry_bytes, &shares.memory] {
            assert_eq!((pool.free(), pool.holdings().count()), (pool.capacity(), 0));
        }
        assert!(shares.tasks.is_empty() && shares.blocked_handlers.is_empty() && self.scheduler.waiting() == 0);
    }
}

struct ShownOnFailure(String);

impl Drop for ShownOnFailure {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}

fn simulate(seed: u64) {
    use Kind::*;
    let (random, began) = (&mut StdRng::seed_from_u64(seed), Instant::now());
    let settings = Settings {
        cores: *[1, 2, 8].choose(random).unwrap(),
        concurrency: *[4, 16, 64, 1024].choose(random).unwrap(),
        memory: *[256, 1024, 4096].choose(random).unwrap() * MIB,
        queues: 1,
        weights: Vec::new(),
        max_jobs: None,
        stop_when_empty: false,
        forwards_unknown: false,
    };
    let kinds = (0..random.random_range(1..=10))
        .map(|_| *[Tiny, Slow, Sleeping, Growing, Huge, LargeEntries].choose(random).unwrap());
    let kinds = Vec::from_iter([Tiny].into_iter().chain(kinds));
    let handlers = Vec::from_iter((0..).zip(kinds).map(|(id, kind)| Profile::new(id, kind, settings.memory, random)));
    let _fleet = ShownOnFailure(format!(
        "seed {seed}: {settings:?}\n{}",
        handlers.iter().map(|it| format!("{it:?}\n")).collect::<String>()
    ));
    let mut arrivals =
        Vec::from_iter(handlers[1..].iter().map(|handler| (STEP * random.random_range(1..400), handler)));

    let mut scheduler = Scheduler::new(&settings, began);
    scheduler.set_handlers(handlers.iter());
    let (queue, running, unfinished, jobs_in_hand, entry_bytes) = Default::default();
    let neighbour = handlers[0].clone();
    let mut worker =
        Worker { scheduler, settings, queue, running, unfinished, jobs_in_hand, entry_bytes, neighbour, now: began };
    while !(arrivals.is_empty() && worker.unfinished.is_empty()) {
        let elapsed = worker.now - began;
        assert!(elapsed < LONGEST_RUN, "the jobs never all end");
        for (_, handler) in arrivals.extract_if(.., |(after, _)| *after <= elapsed) {
            let jobs = handler.jobs.min(worker.settings.concurrency * 5);
            (0..jobs).for_each(|_| worker.push(handler));
        }
        if random.random_ratio(1, 20) {
            worker.push(&handlers[0]);
        }
        worker.step();
    }
    worker.check_that_every_share_is_back();
}

#[test]
fn no_handler_starves_nothing_is_overspent_and_every_share_comes_back() {
    let chosen = std::env::var("TEST_SEED").ok().map(|seed| seed.parse().unwrap());
    chosen.map_or(0..FLEETS, |seed| seed..seed + 1).for_each(simulate);
}
