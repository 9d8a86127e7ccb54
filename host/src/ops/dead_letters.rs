//! Finding dead letters, and retrying or forgetting those found.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::config::Period;
use crate::job::{DeadLetter, Entry, Kind, Pattern};
use crate::store::Queue;
use crate::store::queue::{DeadCursor, DeadJob};
use crate::text::plural;

const PAGE: usize = 250;

/// Which letters are meant. The default is all.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Filter {
    /// Only this class; a trailing * matches a prefix
    #[arg(long)]
    pub class: Option<Pattern>,
    /// Only this kind of failure, such as trap or timeout
    #[arg(long)]
    pub kind: Option<Kind>,
    /// Only jobs that this handler ran
    #[arg(long, value_name = "NAME")]
    pub handler: Option<String>,
    /// Only jobs that this version of a handler ran
    #[arg(long = "version", id = "handler_version", value_name = "N")]
    pub version: Option<u32>,
    /// Only jobs that failed longer ago than this
    #[arg(long, value_name = "TIME")]
    pub older_than: Option<Period>,
    /// Only jobs that failed more recently than this
    #[arg(long, value_name = "TIME")]
    pub newer_than: Option<Period>,
    /// Only letters with this text in their uid, class, message or output
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    /// Only letters with this [`DeadLetter::cause`].
    #[arg(skip)]
    pub cause: Option<String>,
}

impl Filter {
    pub fn matches(&self, dead: &DeadJob, now: i64) -> bool {
        let letter = &dead.letter;
        let class = letter.job_class.as_deref().unwrap_or_default();
        let age = u128::try_from(now - dead.place.time).unwrap_or(0);
        let mentions = |text: &String| {
            let text = text.to_lowercase();
            [&letter.uid, class, &letter.message, &letter.output]
                .iter()
                .any(|field| field.to_lowercase().contains(&text))
        };
        self.class.as_ref().is_none_or(|pattern| pattern.matches(class))
            && self.kind.is_none_or(|kind| kind == letter.kind)
            && (self.handler.is_none() || self.handler == letter.handler)
            && (self.version.is_none() || self.version == letter.version)
            && self.older_than.is_none_or(|period| age > period.0.as_millis())
            && self.newer_than.is_none_or(|period| age <= period.0.as_millis())
            && self.cause.as_ref().is_none_or(|cause| *cause == letter.cause())
            && self.search.as_ref().is_none_or(mentions)
    }
}

/// Walks the letters that existed when it began, so a job that is retried and fails again is not met twice.
pub struct Search<'a> {
    queue: &'a Queue,
    filter: &'a Filter,
    newest_first: bool,
    began: i64,
    pub cursor: Option<DeadCursor>,
    /// How many letters have been looked at.
    pub seen: u64,
}

impl<'a> Search<'a> {
    pub async fn begin(queue: &'a Queue, filter: &'a Filter, newest_first: bool) -> Result<Self> {
        let newest = queue.dead_page(None, true, 1).await?;
        let began = newest.first().map_or(0, |dead| dead.place.time);
        Ok(Self { queue, filter, newest_first, began, cursor: None, seen: 0 })
    }

    /// The matches among the next page of letters, or `None` at the end.
    pub async fn next_page(&mut self) -> Result<Option<Vec<DeadJob>>> {
        let mut page = self.queue.dead_page(self.cursor.as_ref(), self.newest_first, PAGE).await?;
        page.retain(|dead| self.newest_first || dead.place.time <= self.began);
        let Some(last) = page.last() else { return Ok(None) };
        self.cursor = Some(last.place.clone());
        self.seen += page.len() as u64;
        let now = self.queue.now().as_millisecond();
        page.retain(|dead| self.filter.matches(dead, now));
        Ok(Some(page))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Remedy {
    Retry,
    Forget,
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub matched: usize,
    /// How many were retried or forgotten, or would be.
    pub changed: usize,
}

impl Tally {
    pub async fn apply(&mut self, queue: &Queue, remedy: Remedy, letters: &[DeadJob], dry_run: bool) -> Result<()> {
        self.matched += letters.len();
        self.changed += match (remedy, dry_run) {
            (Remedy::Retry, false) => queue.retry_dead(letters).await?,
            (Remedy::Retry, true) => letters.iter().filter(|dead| dead.letter.kind != Kind::Malformed).count(),
            (Remedy::Forget, false) => queue.forget_dead(letters).await?,
            (Remedy::Forget, true) => letters.len(),
        };
        Ok(())
    }
}

/// Applies `remedy` to every match, oldest first. `progress` is told how many letters have been looked at.
pub async fn apply_to_all(
    queue: &Queue,
    filter: &Filter,
    remedy: Remedy,
    dry_run: bool,
    progress: impl Fn(u64),
) -> Result<Tally> {
    let (mut search, mut tally) = (Search::begin(queue, filter, false).await?, Tally::default());
    while let Some(letters) = search.next_page().await? {
        tally.apply(queue, remedy, &letters, dry_run).await?;
        progress(search.seen);
    }
    Ok(tally)
}

/// The letters that someone was shown: those between two places that match a filter.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shown {
    pub newest: DeadCursor,
    /// `None` for the oldest of all.
    pub oldest: Option<DeadCursor>,
    pub count: u64,
}

impl Shown {
    pub fn only(letter: &DeadJob) -> Self {
        Self { newest: letter.place.clone(), oldest: Some(letter.place.clone()), count: 1 }
    }

    /// Changes nothing unless they are all still there.
    pub async fn apply(&self, queue: &Queue, filter: &Filter, remedy: Remedy) -> Result<Tally> {
        let found = self.walk(queue, filter, remedy, true).await?.matched as u64;
        ensure!(
            found == self.count,
            "the page showed {}, and there are now {found}",
            plural(self.count, "dead letter")
        );
        self.walk(queue, filter, remedy, false).await
    }

    async fn walk(&self, queue: &Queue, filter: &Filter, remedy: Remedy, dry_run: bool) -> Result<Tally> {
        let (mut search, mut tally) = (Search::begin(queue, filter, false).await?, Tally::default());
        search.cursor = self.oldest.as_ref().map(|oldest| DeadCursor { time: oldest.time, id: String::new() });
        search.began = self.newest.time;
        while let Some(mut letters) = search.next_page().await? {
            letters.retain(|dead| dead.place <= self.newest && Some(&dead.place) >= self.oldest.as_ref());
            tally.apply(queue, remedy, &letters, dry_run).await?;
        }
        Ok(tally)
    }
}

pub async fn find(queue: &Queue, id: &str) -> Result<DeadJob> {
    let found = queue.dead_letter(id).await?;
    found.with_context(|| {
        format!("there is no dead letter {id} in {}; `jobcell failed list` shows them", queue.prefix())
    })
}

/// A letter with its job.
pub struct Opened {
    pub id: String,
    pub letter: DeadLetter,
    /// Or the raw bytes, if they cannot be read.
    pub entry: Result<Entry, Vec<u8>>,
}

impl Opened {
    /// What fits on a line, by name.
    pub fn facts(&self) -> [(&'static str, Option<String>); 6] {
        let letter = &self.letter;
        [
            ("uid", Some(letter.uid.clone())),
            ("class", letter.job_class.clone()),
            ("kind", Some(letter.kind.to_string())),
            ("attempts", Some(letter.attempts.to_string())),
            (
                "handler",
                letter.handler.as_ref().zip(letter.version).map(|(name, version)| format!("{name} version {version}")),
            ),
            ("failed", Some(format!("{:.0}", letter.failed_at))),
        ]
    }

    /// The longer texts that it has, by title.
    pub fn sections(&self) -> impl Iterator<Item = (&'static str, String)> {
        let job = match &self.entry {
            Ok(entry) => ("Params", entry.params().to_owned()),
            Err(raw) => ("Raw entry", raw.escape_ascii().to_string()),
        };
        let DeadLetter { message, backtrace, output, .. } = self.letter.clone();
        [("Message", message), job, ("Backtrace", backtrace), ("Output", output)]
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
    }
}

/// Opens one of [`Queue::dead_groups`].
pub async fn open(queue: &Queue, group: &[DeadJob]) -> Result<Vec<Opened>> {
    let opened = |(dead, bytes): (&DeadJob, Vec<u8>)| Opened {
        id: dead.place.id.clone(),
        letter: dead.letter.clone(),
        entry: dead.parse_entry(bytes.clone()).ok_or(bytes),
    };
    Ok(group.iter().zip(queue.dead_entries(group).await?).map(opened).collect())
}

pub async fn open_one(queue: &Queue, id: &str) -> Result<Opened> {
    Ok(open(queue, &[find(queue, id).await?]).await?.remove(0))
}

impl Serialize for Opened {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use base64::prelude::*;

        #[serde_with::skip_serializing_none]
        #[derive(Serialize)]
        struct Whole<'a, L> {
            id: &'a str,
            #[serde(flatten)]
            letter: L,
            raw: Option<std::borrow::Cow<'a, str>>,
            raw_base64: Option<String>,
        }
        let raw = self.entry.as_ref().err();
        let letter = self.letter.with_params(self.entry.as_ref().ok());
        let (raw, raw_base64) = raw.map(|raw| (String::from_utf8_lossy(raw), BASE64_STANDARD.encode(raw))).unzip();
        Whole { id: &self.id, letter, raw, raw_base64 }.serialize(serializer)
    }
}
