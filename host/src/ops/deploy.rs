//! Deploying: check, have every worker prepare, commit, and wait for them to switch.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use tokio_util::sync::CancellationToken;

use super::artifact::Artifact;
use super::handlers::{Switched, claim_classes, commit, poll_pause};
use crate::config::Manifest;
use crate::store::Registry;
use crate::store::registry::{CanaryShare, Proposal, Record, Snapshot, Version};

/// A compile may take five minutes, and may have to wait for another.
const PREPARE_WITHIN: Duration = Duration::from_mins(11);

#[derive(Default)]
pub struct Options {
    /// Allows taking classes that another handler serves.
    pub take_over: bool,
    /// The percentage of jobs to try the new version on.
    pub canary: Option<u8>,
    /// Calls the deploy off, if it is not yet committed.
    pub stop: CancellationToken,
}

/// `step` is told what is being waited for.
pub async fn deploy(
    registry: &Registry,
    artifact: &Artifact,
    manifest: Manifest,
    options: &Options,
    step: impl Fn(&str),
) -> Result<Switched> {
    manifest.check()?;
    let name = manifest.name.clone();
    check_workers_can_read(registry, &manifest).await?;
    let version = Version::new(artifact.blob.clone(), manifest, registry.redis().now());
    let edit = |snapshot: &mut Snapshot| {
        let mut record = snapshot.handlers.get(&name).map(|record| Record::clone(record)).unwrap_or_default();
        claim_classes(snapshot, &mut record, &version.manifest, options.take_over)?;
        if options.canary.is_some() {
            let stable = record
                .version(record.current)
                .with_context(|| format!("`{name}` has no version to be a canary beside; deploy it plainly"))?;
            let [old, new] =
                [&stable.manifest, &version.manifest].map(|manifest| BTreeSet::from_iter(&manifest.classes));
            ensure!(
                old == new,
                "a canary must serve the same classes as the stable version; change them in a plain deploy"
            );
        }
        let number = record.add(version.clone());
        record.switch_to(if options.canary.is_some() { record.current } else { number });
        record.canary =
            options.canary.map(|percent| CanaryShare { version: number, percent, ..CanaryShare::default() });
        snapshot.handlers.insert(name.clone(), Arc::new(record));
        Ok(number)
    };
    let base = registry.snapshot().await?;
    edit(&mut base.clone())?;

    // A script's top level is left to the workers, so that it runs once and this machine need not compile the engine.
    let check = async || {
        step(if artifact.is_script() { "running the top level" } else { "compiling" });
        unless_stopped(options, artifact.check(&version.manifest)).await
    };
    let is_left_to_workers = artifact.is_script() && !registry.workers().await?.is_empty();
    if !is_left_to_workers {
        check().await?;
    }
    step("uploading");
    unless_stopped(options, artifact.upload(registry)).await?;
    step("waiting for workers to prepare");
    let expires = (registry.redis().now() + PREPARE_WITHIN).as_millisecond();
    let proposal = Proposal { id: crate::job::random_uid(), version: version.clone(), expires };
    registry.propose(&proposal).await?;
    let agreed = unless_stopped(options, await_votes(registry, &proposal)).await;
    registry.withdraw(&proposal).await?;
    if agreed.context("nothing was deployed")? == 0 && is_left_to_workers {
        check().await?;
    }
    step("waiting for workers to switch");
    commit(registry, base, &name, &artifact.parts, edit).await
}

/// A worker of the first release would never answer the deploy, and could then read no handler at all.
async fn check_workers_can_read(registry: &Registry, manifest: &Manifest) -> Result<()> {
    let workers = if manifest.suits_first_release() { Vec::new() } else { registry.workers().await? };
    match workers.iter().find(|worker| worker.jobcell_version == "0.1.0") {
        Some(worker) => {
            bail!("the worker {worker} runs jobcell 0.1.0, which cannot read a limit for one class; upgrade it first")
        }
        None => Ok(()),
    }
}

async fn unless_stopped<T>(options: &Options, step: impl Future<Output = Result<T>>) -> Result<T> {
    options.stop.run_until_cancelled(step).await.context("stopped by a signal")?
}

/// Returns how many workers prepared it.
async fn await_votes(registry: &Registry, proposal: &Proposal) -> Result<usize> {
    let began = std::time::Instant::now();
    loop {
        let (workers, votes) = (registry.workers().await?, registry.votes(proposal).await?);
        for worker in &workers {
            if let Some(Some(objection)) = votes.get(&worker.id) {
                let (theirs, ours) = (&worker.jobcell_version, env!("CARGO_PKG_VERSION"));
                ensure!(
                    theirs == ours,
                    "the worker {worker} cannot prepare it: {objection}\nIt runs jobcell {theirs} and this is {ours}; upgrade the older."
                );
                bail!("the worker {worker} cannot prepare it: {objection}");
            }
        }
        match workers.iter().find(|worker| !votes.contains_key(&worker.id)) {
            None => return Ok(workers.len()),
            Some(silent) if began.elapsed() > PREPARE_WITHIN => {
                bail!("the worker {silent} did not answer; see its log")
            }
            Some(_) => poll_pause(began).await,
        }
    }
}
