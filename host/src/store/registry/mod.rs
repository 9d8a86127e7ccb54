//! A namespace: the deployed handlers, their code, and the workers that serve them.

mod blobs;
mod canary;
mod fleet;
mod key_value;
mod record;
mod stored_manifest;
mod usage;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use futures_util::Stream;
use serde::Deserialize;
use serde_json::json;

pub use canary::Trial;
pub use fleet::{Proposal, WorkerInfo};
pub use record::{CanaryShare, Record, Version, Withdrawn};
pub use stored_manifest::StoredManifest;
pub use usage::{Costs, Histogram};

use super::script::{Call, Script};
use super::{FORMAT, Redis};
use crate::config::{Blob, Digest};
use crate::job::{Pattern, Policy, Routes};

static CHANGES: LazyLock<Script> = LazyLock::new(|| Script::repeatable(&[include_str!("lua/changes.lua")]));
static COMMIT: LazyLock<Script> = LazyLock::new(|| Script::once(&[include_str!("lua/commit.lua")]));

#[derive(Clone)]
pub struct Registry {
    redis: Redis,
    /// The namespace in braces, which keep it in one Cluster slot.
    prefix: String,
}

/// The handlers of a namespace at one revision.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Set by the first commit, so a registry that was wiped and filled again is not taken for the old one.
    origin: String,
    pub revision: u64,
    pub handlers: BTreeMap<String, Arc<Record>>,
    /// By name, why each of the others is left out.
    pub unreadable: BTreeMap<String, String>,
}

impl Snapshot {
    pub fn digests(&self) -> impl Iterator<Item = &Digest> {
        self.handlers.values().flat_map(|record| &record.versions).map(|version| &version.digest)
    }

    /// Each class with a handler that lists it. Where several list the same, the one that serves it comes last.
    pub fn claims(&self) -> impl Iterator<Item = (&Pattern, &str)> {
        let mut handlers: Vec<_> = self.handlers.iter().collect();
        handlers.sort_by_key(|(_, record)| record.precedence);
        handlers.into_iter().flat_map(|(name, record)| {
            record.current().manifest.classes.iter().map(move |class| (class, name.as_str()))
        })
    }

    pub fn routes(&self) -> Routes<&str> {
        self.claims().collect()
    }

    /// What the handler of a class asks for its jobs.
    pub fn policy_for(&self, class: &str) -> Policy {
        let manifest = self.routes().get(class).map(|name| &self.handlers[*name].current().manifest);
        manifest.map(|manifest| manifest.policy_for(class)).unwrap_or_default()
    }

    pub fn handler(&self, name: &str) -> Result<&Arc<Record>> {
        if let Some(reason) = self.unreadable.get(name) {
            anyhow::bail!("handler `{name}`: {reason}");
        }
        self.handlers.get(name).with_context(|| {
            match crate::text::nearest(name, self.handlers.keys().map(String::as_str)) {
                Some(near) => format!("there is no handler `{name}`; did you mean `{near}`?"),
                None => format!("there is no handler `{name}`; `jobcell handlers list` shows what is deployed"),
            }
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Changes {
    format: u32,
    origin: String,
    revision: u64,
    /// The revision that `records` reach, which is less than `revision` while there are more.
    reached: u64,
    /// By name; empty for a handler that was removed.
    records: BTreeMap<String, String>,
    proposals: BTreeMap<String, String>,
}

impl Registry {
    pub const DEFAULT_NAMESPACE: &str = "jobcell";

    pub fn new(redis: &Redis, namespace: &str) -> Result<Self> {
        ensure!(
            !namespace.is_empty() && !namespace.contains(['{', '}']),
            "{namespace:?} cannot name a namespace; use a word with no braces, such as staging"
        );
        Ok(Self { redis: redis.clone(), prefix: format!("{{{namespace}}}") })
    }

    /// The same registry through a connection of its own.
    pub fn dedicated(&self) -> Self {
        Self { redis: self.redis.dedicated(), ..self.clone() }
    }

    pub fn namespace(&self) -> &str {
        self.prefix.trim_matches(['{', '}'])
    }

    pub fn redis(&self) -> &Redis {
        &self.redis
    }

    /// Of the server that has this namespace.
    pub async fn server_info(&self) -> Result<super::ServerInfo> {
        self.redis.server_info(&self.key("meta")).await
    }

    fn key(&self, suffix: &str) -> String {
        format!("{}:{suffix}", self.prefix)
    }

    fn call<'a>(&'a self, keys: &'a [String]) -> Call<'a> {
        Call::new(&self.prefix, keys)
    }

    fn script_keys(&self) -> [String; 4] {
        ["meta", "handlers", "changes", "proposals"].map(|suffix| self.key(suffix))
    }

    fn check_format(&self, format: u32) -> Result<()> {
        ensure!(
            format <= FORMAT,
            "{} is in format {format}, which a newer jobcell wrote; upgrade this one",
            self.key("meta")
        );
        Ok(())
    }

    pub async fn snapshot(&self) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        self.catch_up(&mut snapshot).await?;
        Ok(snapshot)
    }

    /// Brings `snapshot` up to date, reading only what changed. Returns the deploys that await a vote.
    /// After an error the snapshot may be incomplete, until a later call succeeds.
    pub async fn catch_up(&self, snapshot: &mut Snapshot) -> Result<Vec<Proposal>> {
        let keys = self.script_keys();
        loop {
            let request = json!({ "after": snapshot.revision });
            let changes: String = self.call(&keys).run(&self.redis, &CHANGES, &request).await?;
            let changes: Changes = serde_json::from_str(&changes)?;
            self.check_format(changes.format)?;
            if snapshot.revision > 0 && (changes.origin != snapshot.origin || changes.revision < snapshot.revision) {
                *snapshot = Snapshot::default();
                continue;
            }
            for (name, record) in changes.records {
                snapshot.handlers.remove(&name);
                snapshot.unreadable.remove(&name);
                match Record::parse(&record) {
                    _ if record.is_empty() => {}
                    Ok(record) => _ = snapshot.handlers.insert(name, Arc::new(record)),
                    Err(error) => {
                        let reason = format!("its record in Redis cannot be read ({error:#}); deploy it again");
                        snapshot.unreadable.insert(name, reason);
                    }
                }
            }
            (snapshot.origin, snapshot.revision) = (changes.origin, changes.reached);
            if changes.reached == changes.revision {
                return Ok(changes.proposals.values().filter_map(|json| serde_json::from_str(json).ok()).collect());
            }
        }
    }

    /// Replaces the handlers of `base` with those of `next`, and deletes blobs that no version uses.
    /// If that adds a script, `parts` are its engine and packages.
    /// Returns the new revision, or `None` if the registry has moved on from `base`.
    pub async fn commit(&self, base: &Snapshot, next: &Snapshot, parts: &[Blob]) -> Result<Option<u64>> {
        let keys = [&self.script_keys()[..], &[self.key("parts"), self.key("part_users")]].concat();
        let mut call = self.call(&keys);
        let mut records = BTreeMap::new();
        for name in base.handlers.keys().chain(next.handlers.keys()) {
            let record = next.handlers.get(name);
            if record != base.handlers.get(name) {
                records.insert(name, record.map(serde_json::to_string).transpose()?.unwrap_or_default());
            }
        }
        let [before, after] =
            [base, next].map(|snapshot| snapshot.digests().collect::<std::collections::BTreeSet<_>>());
        let (mut needed, mut unused) = (Vec::new(), Vec::new());
        let mut declare = |digest: &Digest| json!({ "digest": digest, "key": call.key(self.blob_key(digest)) });
        for digest in after.difference(&before) {
            let parts = Vec::from_iter(parts.iter().map(|part| declare(&part.digest)));
            needed.push(json!({ "blob": declare(digest), "parts": parts }));
        }
        for digest in before.difference(&after) {
            let parts = Vec::from_iter(self.parts_of(digest).await?.iter().map(&mut declare));
            unused.push(json!({ "blob": declare(digest), "parts": parts }));
        }
        let request = json!({
            "base": base.revision,
            "origin": crate::job::random_uid(),
            "records": records,
            "needed": needed,
            "unused": unused,
            "channel": self.key("news"),
        });
        call.run(&self.redis, &COMMIT, &request).await
    }

    /// Yields whenever there may be something to catch up with. Messages can be lost, so also look now and then.
    pub async fn news(&self) -> Result<impl Stream<Item = String> + use<>> {
        self.redis.subscribe(&[self.key("news")]).await
    }
}
