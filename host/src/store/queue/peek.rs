//! Reads the jobs that have not ended, a bounded stretch at a time. See peek.lua.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Queue, scripts};
use crate::config::Digest;
use crate::job::{Entry, Gate, Lane, Malformed};
use crate::store::script::Call;

/// Where a job that has not ended can be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "runner", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    Ready,
    #[cfg_attr(feature = "runner", value(alias = "running"))]
    Processing,
    Delayed,
    Held,
}

impl std::fmt::Display for JobState {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What holds entries. Those of one state are in the order that they are listed in.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "source", content = "consumer")]
pub(super) enum Source {
    #[default]
    Ready,
    Stream,
    Delayed,
    Held,
    SetAside,
    Owned(String),
    /// Quiote's list, with the entries of PHP workers too.
    Processing,
}

impl Source {
    fn state(&self) -> JobState {
        match self {
            Self::Ready | Self::Stream => JobState::Ready,
            Self::Delayed => JobState::Delayed,
            Self::Held | Self::SetAside => JobState::Held,
            Self::Owned(_) | Self::Processing => JobState::Processing,
        }
    }

    /// The start of a script's request about it.
    pub(super) fn request(&self, queue: &Queue, call: &mut Call) -> Value {
        let mut request = json!(self);
        if let Self::Owned(consumer) = self {
            request["owned"] = call.key(queue.keys.owned(consumer)).into();
        }
        request
    }
}

/// How far a reader has got. The default is the start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PeekCursor {
    pub(super) source: Source,
    skip: u64,
    after: Option<String>,
    #[serde(skip)]
    removals: Option<u64>,
}

impl From<Source> for PeekCursor {
    fn from(source: Source) -> Self {
        Self { source, ..Self::default() }
    }
}

/// An entry where it was seen.
#[derive(Clone, Debug)]
pub struct JobSnapshot {
    /// One that has no uid yet goes by its digest, until a worker gives it one.
    pub uid: String,
    pub entry: Result<Entry, Malformed>,
    pub(super) bytes: Vec<u8>,
    pub(super) source: Source,
    pub(super) position: String,
    pub(super) digest: String,
}

impl JobSnapshot {
    pub(super) fn new(source: &Source, (bytes, position, given_uid, digest): Row) -> Self {
        let spare_uid = || if given_uid.is_empty() { &digest } else { &given_uid }.clone();
        let entry = Entry::parse(bytes.clone(), spare_uid);
        let uid = entry.as_ref().map_or_else(|it| it.uid.clone().unwrap_or_else(spare_uid), |it| it.uid.clone());
        Self { uid, entry, bytes, source: source.clone(), position, digest }
    }

    /// Tells it from other jobs that have, or will have, its uid.
    pub fn version(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    pub fn state(&self) -> JobState {
        self.source.state()
    }

    /// In Unix seconds, unless its producer was mistaken.
    pub fn score(&self) -> Option<f64> {
        self.position.parse().ok().filter(|_| self.source == Source::Delayed)
    }

    pub fn due_at(&self) -> Option<Timestamp> {
        Timestamp::from_millisecond((self.score()? * 1000.0) as i64).ok()
    }

    pub fn lane(&self) -> Option<Lane> {
        match (&self.source, &Vec::from_iter(self.position.split('\0'))[..]) {
            (Source::Held, [gate, key, _]) => Some(Lane { gate: gate.parse().ok()?, key: (*key).to_owned() }),
            (Source::SetAside, _) => Some(Gate::Room.into()),
            _ => None,
        }
    }
}

pub(super) type Row = (Vec<u8>, String, String, String);

impl Queue {
    /// Up to `most` entries past `cursor`, which it moves on. Those that will run first come first.
    /// Large entries make a page short, and an empty one is the end.
    pub async fn peek(&self, state: JobState, cursor: &mut PeekCursor, most: usize) -> Result<Vec<JobSnapshot>> {
        let mut page = Vec::new();
        for source in self.sources(state).await? {
            if source < cursor.source {
                continue;
            } else if source > cursor.source {
                *cursor = source.clone().into();
            }
            let rows = match source {
                Source::Processing => self.peek_unowned(cursor, most - page.len()).await?,
                _ => self.read_stretch(cursor, most - page.len(), None).await?.1,
            };
            let may_have_more =
                !rows.is_empty() && !self.read_stretch(&mut cursor.clone(), 1, None).await?.1.is_empty();
            page.extend(rows.into_iter().map(|row| JobSnapshot::new(&source, row)));
            if may_have_more || page.len() >= most {
                break;
            }
        }
        Ok(page)
    }

    /// What the consumers whose leases have run out still have.
    pub async fn abandoned(&self) -> Result<Vec<JobSnapshot>> {
        let mut jobs = Vec::new();
        for source in self.expired_consumers().await?.into_iter().map(Source::Owned) {
            jobs.extend(self.read_all(source.clone()).await?.into_iter().map(|row| JobSnapshot::new(&source, row)));
        }
        Ok(jobs)
    }

    async fn peek_unowned(&self, cursor: &mut PeekCursor, most: usize) -> Result<Vec<Row>> {
        let rows = Vec::from_iter(self.unowned_rows(false).await?.into_iter().skip(cursor.skip as usize).take(most));
        cursor.skip += rows.len() as u64;
        Ok(rows)
    }

    pub(super) async fn sources(&self, state: JobState) -> Result<Vec<Source>> {
        Ok(match state {
            JobState::Ready => vec![Source::Ready, Source::Stream],
            JobState::Delayed => vec![Source::Delayed],
            JobState::Held => vec![Source::Held, Source::SetAside],
            JobState::Processing => {
                self.consumers().await?.into_iter().map(Source::Owned).chain([Source::Processing]).collect()
            }
        })
    }

    pub(super) async fn read_all(&self, source: Source) -> Result<Vec<Row>> {
        let (mut cursor, mut all) = (source.into(), Vec::new());
        while let (1.., rows) = self.read_stretch(&mut cursor, 1000, None).await? {
            all.extend(rows);
        }
        Ok(all)
    }

    /// Returns how many it read, and those of them that `search` does not rule out.
    pub(super) async fn read_stretch(
        &self,
        cursor: &mut PeekCursor,
        most: usize,
        search: Option<&Value>,
    ) -> Result<(u64, Vec<Row>)> {
        let mut call = self.call();
        let mut request = cursor.source.request(self, &mut call);
        (request["skip"], request["most"]) = (cursor.skip.into(), most.into());
        cursor.after.iter().for_each(|after| request["after"] = json!(after));
        search.iter().for_each(|search| request["search"] = json!(search));
        cursor.removals.iter().for_each(|removals| request["removals"] = json!(removals));
        let (read, rows);
        (read, cursor.skip, cursor.after, cursor.removals, rows) = self.run(&scripts::PEEK, &call, request).await?;
        Ok((read, rows))
    }
}
