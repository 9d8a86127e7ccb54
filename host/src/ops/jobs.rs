//! Looking at single jobs.

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::job::{Entry, JobResult, Kind, Progress};
use crate::store::Queue;
use crate::store::queue::{JobSnapshot, JobState, PeekCursor};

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
}

impl JobView {
    fn of(entry: &Entry, state: String) -> Self {
        let (uid, job_class, attempts) = (entry.uid.clone(), Some(entry.class.clone()), Some(entry.attempts));
        Self { uid, state, job_class, params: serde_json::from_str(entry.params()).ok(), attempts, ..Self::default() }
    }

    async fn seen(queue: &Queue, JobSnapshot { place, entry, due_at, lane }: JobSnapshot) -> Result<Self> {
        let state = place.to_string();
        let view = match entry {
            Ok(entry) => Self { reason: lane.map(|lane| lane.reason()), ..Self::of(&entry, state) },
            Err(malformed) => Self {
                uid: malformed.uid.unwrap_or_default(),
                state,
                reason: Some(malformed.reason),
                ..Self::default()
            },
        };
        let cancelled = queue.cancelled(&[&view.uid]).await?[0];
        Ok(Self {
            state: if cancelled { "cancelled".to_owned() } else { view.state },
            due_at,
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

/// Nothing indexes waiting jobs by uid, so finding one reads through them, a bounded step at a time.
pub async fn find(queue: &Queue, uid: &str) -> Result<JobView> {
    use JobState::{Delayed, Held, Processing, Ready};
    // A job may move while it is looked for, so the places that it moves to are tried again.
    for place in [Processing, Delayed, Held, Ready, Processing] {
        if let Some(ended) = ended(queue, uid).await? {
            return Ok(ended);
        }
        let mut cursor = PeekCursor::default();
        while let page @ [_, ..] = &*queue.peek(place, &mut cursor, 1000).await? {
            if let Some(found) =
                page.iter().find(|snapshot| snapshot.entry.as_ref().is_ok_and(|entry| entry.uid == uid))
            {
                return JobView::seen(queue, found.clone()).await;
            }
        }
    }
    match ended(queue, uid).await? {
        Some(ended) => Ok(ended),
        None => bail!(
            "there is no job {uid} in {}; one that is done leaves no trace unless its result is kept",
            queue.prefix()
        ),
    }
}

/// Makes a delayed job ready now. It is looked for around `seen_at`, since earlier ones may have come and gone.
pub async fn hasten(queue: &Queue, uid: &str, seen_at: PeekCursor) -> Result<()> {
    const AROUND: u64 = 5000;
    let mut cursor = PeekCursor { skip: seen_at.skip.saturating_sub(AROUND), after: None };
    while cursor.skip < seen_at.skip.saturating_add(AROUND)
        && let page @ [_, ..] = &*queue.peek(JobState::Delayed, &mut cursor, 1000).await?
    {
        let found = page.iter().flat_map(|snapshot| &snapshot.entry).find(|entry| entry.uid == uid);
        if let Some(entry) = found
            && queue.hasten(entry).await?
        {
            return Ok(());
        }
    }
    bail!("job {uid} is no longer where the page showed it")
}

pub async fn cancel(queue: &Queue, uid: &str) -> Result<()> {
    match ended(queue, uid).await? {
        Some(job) if job.state != "cancelled" => bail!("job {uid} has already ended, and is {}", job.state),
        Some(_) => Ok(()),
        None => queue.cancel(uid).await,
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
