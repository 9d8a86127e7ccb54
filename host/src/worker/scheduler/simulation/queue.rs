//! Stands in for Redis.

use std::collections::{BTreeMap, VecDeque};

use super::fleet::Job;
use crate::job::Gate;
use crate::store::queue::{FetchRequest, GateState, Reply};

const BYTES_PER_REPLY: usize = 1 << 20;

#[derive(Default)]
pub struct Queue {
    pub ready: VecDeque<Job>,
    lanes: BTreeMap<Gate, VecDeque<Job>>,
}

impl Queue {
    pub fn hold(&mut self, gate: Gate, job: Job) {
        self.lanes.entry(gate).or_default().push_back(job);
    }

    pub fn put_back(&mut self, job: Job) {
        job.origin.clone().map_or(&mut self.ready, |gate| self.lanes.entry(gate).or_default()).push_front(job);
    }

    pub fn gates(&self) -> impl Iterator<Item = (&Gate, &VecDeque<Job>)> {
        self.lanes.iter().filter(|(_, jobs)| !jobs.is_empty())
    }

    /// Gives each job with the index of the pull that took it.
    pub fn exchange(&mut self, request: FetchRequest) -> (Reply, Vec<(Job, Option<usize>)>) {
        let (mut reply, mut jobs, mut bytes) = (Reply::default(), Vec::new(), 0);
        let take = |from: &mut VecDeque<Job>, most: usize, bytes: &mut usize| {
            let next =
                || from.pop_front_if(|_| *bytes < BYTES_PER_REPLY).inspect(|job| *bytes += job.handler.entry_bytes);
            Vec::from_iter(std::iter::from_fn(next).take(most))
        };
        for (index, pull) in request.pulls.iter().enumerate() {
            let lane = self.lanes.entry(pull.gate.clone()).or_default();
            let pulled = take(lane, pull.most.min(request.most - jobs.len()), &mut bytes);
            let next_turn = (!lane.is_empty()).then_some(0);
            reply
                .gates
                .insert(pull.gate.clone(), GateState { pulled: pulled.len(), waiting: lane.len() as u64, next_turn });
            jobs.extend(pulled.into_iter().map(|job| (Job { origin: Some(pull.gate.clone()), ..job }, Some(index))));
        }
        let most = (request.most - jobs.len()).min(request.most_ready) + request.look_ahead;
        jobs.extend(take(&mut self.ready, most, &mut 0).into_iter().map(|job| (Job { origin: None, ..job }, None)));
        (reply.ready, reply.request) = (self.ready.len() as u64, request);
        (reply, jobs)
    }
}
