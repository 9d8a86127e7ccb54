//! Looking at single jobs, and steering them.

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::config::Digest;
use crate::job::{Entry, Event, Happening, JobResult, Kind, Progress};
use crate::store::Queue;
use crate::store::queue::{Cancelled, Counts, JobSnapshot, JobState, PeekCursor, Wanted};
use crate::store::registry::Snapshot;

#[serde_with::skip_serializing_none]
#[derive(Debug, Default, Serialize)]
pub struct JobView {
    pub uid: String,
    /// A [`JobState`], or `cancelled`, `done`, `dead` or `failed`.
    pub state: String,
    pub job_class: Option<String>,
    pub params: Option<Box<RawValue>>,
    pub attempts: Option<u32>,
    pub due_at: Option<Timestamp>,
    /// Why it is held, failed, or cannot be read.
    pub reason: Option<String>,
    pub progress: Option<Progress>,
    pub result: Option<Box<RawValue>>,
    /// Of a job that has not ended.
    #[serde(skip)]
    pub version: Option<Digest>,
}

impl JobView {
    fn of(entry: &Entry, state: String) -> Self {
        let (uid, job_class, attempts) = (entry.uid.clone(), Some(entry.class.clone()), Some(entry.attempts));
        Self { uid, state, job_class, params: serde_json::from_str(entry.params()).ok(), attempts, ..Self::default() }
    }

    async fn seen(queue: &Queue, job: JobSnapshot) -> Result<Self> {
        let (state, due_at, lane, version) = (job.state().to_string(), job.due_at(), job.lane(), Some(job.version()));
        let misdated = job.score().filter(|score| (1e11..f64::INFINITY).contains(score));
        let reason = lane.map(|lane| lane.reason()).or(misdated.map(|_| format!("due {}", Counts::MISDATED)));
        let view = match job.entry {
            Ok(entry) => Self { reason, ..Self::of(&entry, state) },
            Err(malformed) => Self { uid: job.uid, state, reason: Some(malformed.reason), ..Self::default() },
        };
        let cancelled = queue.is_cancelled(&view.uid).await?;
        Ok(Self {
            state: if cancelled { "cancelled".to_owned() } else { view.state },
            due_at,
            version,
            progress: queue.progress(&view.uid).await?,
            ..view
        })
    }
}

/// Large entries make a page shorter than `most`. An empty one is the end.
pub async fn page(queue: &Queue, place: JobState, cursor: &mut PeekCursor, most: usize) -> Result<Vec<JobView>> {
    try_join_all(queue.peek(place, cursor, most).await?.into_iter().map(|snapshot| JobView::seen(queue, snapshot)))
        .await
}

/// A job that has not ended comes before any earlier one with its uid.
pub async fn find(queue: &Queue, uid: &str) -> Result<JobView> {
    match queue.find(uid.into()).await? {
        Some(job) => JobView::seen(queue, job).await,
        None => ended(queue, uid).await?.with_context(|| no_such_job(queue, uid)),
    }
}

fn no_such_job(queue: &Queue, uid: &str) -> String {
    let queue = queue.prefix();
    format!("there is no job {uid} in {queue}; it has already ended and kept no result, or was never pushed there")
}

/// Makes a delayed job ready now.
pub async fn hasten(queue: &Queue, wanted: Wanted<'_>) -> Result<()> {
    ensure!(queue.hasten(wanted).await?, "job {} has changed since, or is no longer delayed", wanted.uid);
    Ok(())
}

/// `handlers` say whose results are kept.
pub async fn cancel(queue: &Queue, handlers: &Snapshot, wanted: Wanted<'_>) -> Result<()> {
    let uid = wanted.uid;
    match queue.cancel(wanted, &|class| handlers.policy_for(class)).await? {
        Cancelled::ByItsWorker => Ok(()),
        Cancelled::Withdrawn(job) => {
            let (at, queue_name) = (queue.now(), Some(queue.prefix().to_owned()));
            let (uid, job_class) = (Some(job.uid), job.entry.ok().map(|entry| entry.class));
            let event =
                Event { at, event: Happening::Cancelled, queue: queue_name, uid, job_class, ..Event::default() };
            // Events are only for watching.
            let _ = queue.publish_events(&serde_json::to_string(&event)?).await;
            Ok(())
        }
        Cancelled::NoLiveJob if wanted.version.is_some() => bail!("job {uid} has changed since, or has ended"),
        Cancelled::NoLiveJob => match ended(queue, uid).await? {
            Some(job) => bail!("job {uid} has already ended, and is {}", job.state),
            None => bail!(no_such_job(queue, uid)),
        },
    }
}

async fn ended(queue: &Queue, uid: &str) -> Result<Option<JobView>> {
    let bare = |state: &str| JobView { uid: uid.to_owned(), state: state.to_owned(), ..JobView::default() };
    if queue.dead_letter(uid).await?.is_some() {
        let opened = super::dead_letters::open_one(queue, uid).await?;
        let view = opened.entry.map_or_else(|_| bare("dead"), |entry| JobView::of(&entry, "dead".to_owned()));
        return Ok(Some(JobView {
            attempts: Some(opened.letter.attempts),
            reason: Some(opened.letter.message),
            ..view
        }));
    }
    Ok(queue.result(uid).await?.map(|result| match result {
        JobResult::Done { result } => JobView { result, ..bare("done") },
        JobResult::Failed { kind: Kind::Cancelled, .. } => bare("cancelled"),
        JobResult::Failed { message, .. } => JobView { reason: Some(message), ..bare("failed") },
    }))
}
