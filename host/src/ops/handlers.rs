//! Changes to what the fleet runs, each of which returns only once every live worker has followed it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::config::{Blob, Manifest};
use crate::store::Registry;
use crate::store::registry::{Record, Snapshot, Trial};

const SWITCH_WITHIN: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize)]
pub struct Switched {
    pub handler: String,
    pub version: u32,
    /// How many live workers have followed the change.
    pub workers: usize,
    /// Why some of them do not serve the handler.
    pub refusals: Vec<String>,
}

/// Which versions of a handler ran when someone decided on a change.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    created_at: i64,
    current: u32,
    canary: Option<u32>,
}

impl Seen {
    pub fn of(record: &Record) -> Self {
        Self { created_at: record.created_at, current: record.current, canary: record.canary_number() }
    }

    fn check(seen: Option<Self>, name: &str, record: &Record) -> Result<()> {
        let (version, state) = (record.current, record.state());
        ensure!(
            seen.is_none_or(|seen| seen == Self::of(record)),
            "{name} has changed since: it is at version {version}, {state}"
        );
        Ok(())
    }
}

/// Goes back to `to`, or to the version that the current one replaced. With a canary, it ends the canary.
pub async fn rollback(
    registry: &Registry,
    name: &str,
    to: Option<u32>,
    take_over: bool,
    seen: Option<Seen>,
) -> Result<Switched> {
    change(registry, name, |snapshot| {
        let mut record = Record::clone(snapshot.handler(name)?);
        Seen::check(seen, name, &record)?;
        let kept = || record.versions.iter().map(|version| version.number.to_string()).collect::<Vec<_>>().join(", ");
        let target = match to.or(record.canary_number().map(|_| record.current)) {
            Some(number) => {
                record.version(number).with_context(|| format!("`{name}` has no version {number}; it has {}", kept()))
            }
            None => record
                .previous()
                .with_context(|| format!("`{name}` has no version before {}; it has {}", record.current, kept())),
        }?
        .clone();
        claim_classes(snapshot, &mut record, &target.manifest, take_over)?;
        record.switch_to(target.number);
        snapshot.handlers.insert(name.to_owned(), Arc::new(record));
        Ok(target.number)
    })
    .await
}

/// Makes the canary the version that runs every job.
pub async fn promote(registry: &Registry, name: &str, seen: Option<Seen>) -> Result<Switched> {
    change_record(registry, name, |record| {
        Seen::check(seen, name, record)?;
        let why =
            record.withdrawn.as_ref().map(|gone| format!("version {} was withdrawn, as {}", gone.version, gone.reason));
        let why = why.unwrap_or_else(|| "start one with `jobcell deploy --canary 10%`".to_owned());
        record.switch_to(record.canary_number().with_context(|| format!("`{name}` has no canary; {why}"))?);
        Ok(())
    })
    .await
}

/// How a handler's canary is doing, if it has one.
pub async fn trial(registry: &Registry, record: &Record) -> Result<Option<Trial>> {
    let Some((version, _)) = record.canary_version() else { return Ok(None) };
    registry.trial(version).await.map(Some)
}

/// A paused handler's jobs are held, and those that are running finish.
pub async fn set_paused(registry: &Registry, name: &str, paused: bool) -> Result<Switched> {
    change_record(registry, name, |record| {
        record.paused = paused;
        Ok(())
    })
    .await
}

async fn change_record(registry: &Registry, name: &str, edit: impl Fn(&mut Record) -> Result<()>) -> Result<Switched> {
    change(registry, name, |snapshot| {
        let mut record = Record::clone(snapshot.handler(name)?);
        edit(&mut record)?;
        let current = record.current;
        snapshot.handlers.insert(name.to_owned(), Arc::new(record));
        Ok(current)
    })
    .await
}

/// Removes a handler with all its versions. Its jobs are held until another serves their class.
pub async fn remove(registry: &Registry, name: &str, with_data: bool) -> Result<Switched> {
    let removed = change(registry, name, |snapshot| {
        let version = snapshot.handler(name)?.current;
        snapshot.handlers.remove(name);
        Ok(version)
    });
    let removed = removed.await?;
    registry.forget_usage(name).await?;
    if with_data {
        registry.delete_store(name).await?;
    }
    Ok(removed)
}

/// Checks that `manifest` takes no class from another handler unless `take_over` allows it.
pub(super) fn claim_classes(
    snapshot: &Snapshot,
    record: &mut Record,
    manifest: &Manifest,
    take_over: bool,
) -> Result<()> {
    if take_over {
        record.precedence = snapshot.handlers.values().map(|other| other.precedence + 1).max().unwrap_or(0);
        return Ok(());
    }
    let had = record.version(record.current).map_or(&[][..], |version| &version.manifest.classes);
    for class in manifest.classes.iter().filter(|class| !had.contains(class)) {
        let covering = snapshot.claims().filter(|(theirs, _)| theirs.covers(class));
        if let Some((_, owner)) = covering.max_by_key(|(theirs, _)| theirs.rank()) {
            ensure!(owner == manifest.name, "handler `{owner}` already serves {class}; pass --take-over to take it");
        }
    }
    Ok(())
}

async fn change(registry: &Registry, name: &str, edit: impl Fn(&mut Snapshot) -> Result<u32>) -> Result<Switched> {
    commit(registry, registry.snapshot().await?, name, &[], edit).await
}

/// Commits what `edit` does to the registry. `edit` returns the version to report, and runs again
/// if someone else has committed since `base`.
pub(super) async fn commit(
    registry: &Registry,
    mut base: Snapshot,
    name: &str,
    parts: &[Blob],
    edit: impl Fn(&mut Snapshot) -> Result<u32>,
) -> Result<Switched> {
    registry.catch_up(&mut base).await?;
    let (version, revision) = loop {
        let mut next = base.clone();
        let version = edit(&mut next)?;
        if let Some(revision) = registry.commit(&base, &next, parts).await? {
            break (version, revision);
        }
        let seen = base.revision;
        registry.catch_up(&mut base).await?;
        ensure!(base.revision != seen, "its code was deleted while it was being deployed; deploy it again");
    };
    let began = Instant::now();
    loop {
        let workers = registry.workers().await?;
        match workers.iter().find(|worker| worker.revision < revision) {
            None => {
                let refusals =
                    workers.iter().filter_map(|worker| Some(format!("{worker}: {}", worker.refusals.get(name)?)));
                return Ok(Switched {
                    handler: name.to_owned(),
                    version,
                    workers: workers.len(),
                    refusals: refusals.collect(),
                });
            }
            Some(late) if began.elapsed() > SWITCH_WITHIN => {
                bail!("the change is committed, but the worker {late} has not followed it; see its log")
            }
            Some(_) => poll_pause(began).await,
        }
    }
}

pub(super) async fn poll_pause(began: Instant) {
    tokio::time::sleep((began.elapsed() / 20).min(Duration::from_millis(200))).await;
}
