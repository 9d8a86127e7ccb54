//! `jobcell:job/context`: logs, progress, checkpoints and follow-up jobs.

use std::time::Duration;

use anyhow::ensure;
use tracing::Level;
use wasmtime::Result;

use super::bindings::jobcell::job::context::{self, FollowUp, Host};
use super::bindings::jobcell::job::traps;
use super::diagnosis::{Breach, StoreTrouble};
use super::state::State;
use crate::job::{Due, Kind, NewBatch, NewJob, NoRoom, Progress, normal_class, random_uid};
use crate::text::clip;

const MAX_CHECKPOINT_BYTES: usize = 1 << 20;
const MAX_NOTE_BYTES: usize = 200;
/// Of all of an attempt's follow-ups, which Redis takes in one step.
const MAX_FOLLOW_UP_BYTES: usize = 8 << 20;

impl Host for State {
    async fn log(&mut self, level: context::Level, message: String) -> Result<()> {
        let level = match level {
            context::Level::Debug => Level::DEBUG,
            context::Level::Info => Level::INFO,
            context::Level::Warn => Level::WARN,
            context::Level::Error => Level::ERROR,
        };
        self.shared.output.log(level, &message);
        Ok(())
    }

    async fn progress(&mut self, done: u64, total: Option<u64>, note: String) -> Result<()> {
        let note = self.shared.config().mask.apply(&clip(&note, MAX_NOTE_BYTES)).into_owned();
        let attempt = self.attempt()?;
        attempt.services.report(&attempt.entry.uid, Progress { done, total, note });
        Ok(())
    }

    async fn checkpoint(&mut self) -> Result<Option<String>> {
        let (shared, attempt) = (&self.shared, self.attempt()?);
        let state = shared.call_store(0, attempt.services.checkpoint(&attempt.entry.uid)).await?;
        shared.quotas.transfer(state.as_ref().map_or(0, String::len))?;
        Ok(state)
    }

    async fn save_checkpoint(&mut self, state: String) -> Result<()> {
        if state.len() > MAX_CHECKPOINT_BYTES {
            return Err(
                Breach(Kind::Quota, format!("saved a checkpoint of {} bytes; the limit is 1MiB", state.len())).into()
            );
        }
        let (shared, attempt) = (&self.shared, self.attempt()?);
        let (handler, quota) = (&shared.config().handler, shared.config().quotas.stored);
        match shared
            .call_store(state.len(), attempt.services.save_checkpoint(handler, &attempt.entry.uid, state, quota))
            .await?
        {
            None => Ok(()),
            Some(no_room @ NoRoom::OverQuota) => Err(Breach(Kind::Quota, no_room.explain(quota)).into()),
            Some(no_room) => Err(StoreTrouble(anyhow::Error::msg(no_room.explain(quota))).into()),
        }
    }

    async fn push(&mut self, job: FollowUp) -> Result<Result<String, String>> {
        let uid = random_uid();
        let job = match self.new_job(job).and_then(|job| Ok(job.uid(&uid)?)) {
            Ok(job) => job,
            Err(error) => return Ok(Err(self.refuse_push(&error))),
        };
        self.add_follow_ups(vec![job], None)?;
        Ok(Ok(uid))
    }

    async fn push_batch(&mut self, jobs: Vec<FollowUp>, then: Option<FollowUp>) -> Result<Result<String, String>> {
        let read = || -> anyhow::Result<_> {
            ensure!(
                then.as_ref().is_none_or(|then| then.unique.is_none()),
                "the job that follows a batch cannot be unique"
            );
            let jobs: Vec<_> = jobs.into_iter().map(|job| self.new_job(job)).collect::<anyhow::Result<_>>()?;
            Ok((jobs, then.map(|job| self.new_job(job)).transpose()?))
        };
        let (mut jobs, then) = match read() {
            Ok(read) => read,
            Err(error) => return Ok(Err(self.refuse_push(&error))),
        };
        let batch = NewBatch::new(&mut jobs, then);
        let id = batch.id.clone();
        self.add_follow_ups(jobs, Some(batch))?;
        Ok(Ok(id))
    }
}

impl traps::Host for State {
    async fn trap(&mut self, message: String) -> Result<()> {
        Err(Breach(Kind::Trap, message).into())
    }
}

impl State {
    fn new_job(&self, FollowUp { job_class, params, delay_ms, unique }: FollowUp) -> anyhow::Result<NewJob> {
        let (config, job) = (self.shared.config(), NewJob::from_json(&job_class, &params)?);
        ensure!(
            !config.ceded_classes.iter().any(|ceded| ceded.matches(normal_class(&job_class))),
            "refused to push {job_class}, which belongs to another handler"
        );
        ensure!(
            config.push_classes.iter().any(|pattern| pattern.matches(normal_class(&job_class))),
            "refused to push {job_class}; to allow it, put `push_classes = ['{job_class}']` in handler.toml, \
             and under [handler.\"{}\"] in the worker's jobcell.toml if that limits classes",
            config.handler
        );
        let delay = Duration::from_millis(delay_ms).min(config.policy(&self.attempt()?.entry.class).max_delay);
        let job = job.due(if delay.is_zero() { Due::Now } else { Due::After(delay) });
        match unique {
            // One handler must not be able to block another's jobs.
            Some(key) => Ok(job.unique(&format!("{}/{key}", config.handler))?),
            None => Ok(job),
        }
    }

    fn refuse_push(&self, error: &anyhow::Error) -> String {
        let reason = format!("{error:#}");
        self.shared.output.log(Level::WARN, &reason);
        reason
    }

    fn add_follow_ups(&mut self, jobs: Vec<NewJob>, batch: Option<NewBatch>) -> Result<()> {
        let (most, follow_ups) = (self.shared.config().quotas.follow_ups, &mut self.follow_ups);
        follow_ups.jobs.extend(jobs);
        follow_ups.batches.extend(batch);
        let too_many = follow_ups.all().count().max(follow_ups.batches.len()) as u64 > most;
        if too_many || follow_ups.all().map(NewJob::size).sum::<usize>() > MAX_FOLLOW_UP_BYTES {
            let message =
                format!("pushed more than {most} follow-up jobs (`max_follow_ups`), or more than 8MiB of them");
            return Err(Breach(Kind::Quota, message).into());
        }
        Ok(())
    }
}
