//! The handlers that this worker knows of at one moment, and which of them serves a class.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::canary::Canary;
use super::version::LoadedVersion;
use crate::config::{EffectiveConfig, Granted, NotProvided, OperatorFile, Size};
use crate::job::{Entry, Gate, Limits, Pattern, Ran, Routes};
use crate::share::HandlerId;
use crate::store::registry::{Record, Snapshot, Version};
use crate::worker::scheduler::{self, Availability};

#[derive(Default)]
pub struct Catalog {
    handlers: HashMap<String, Arc<Handler>>,
    /// `None` keeps a class from a handler that has ceded it.
    routes: Routes<Option<Arc<Handler>>>,
    grants: Arc<OperatorFile>,
    /// The most that a handler's `memory` may be.
    memory_budget: u64,
}

pub struct Handler {
    pub id: HandlerId,
    pub name: String,
    /// The current version, or why this worker will not serve it.
    pub current: Result<Arc<LoadedVersion>, String>,
    pub canary: Option<Canary>,
    /// Whether it is refused only since this machine lacks a secret or a folder.
    is_not_provided_for: bool,
    ceded_classes: Vec<Pattern>,
    record: Arc<Record>,
}

impl Catalog {
    pub fn empty(memory_budget: u64) -> Self {
        Self { memory_budget, ..Self::default() }
    }

    /// The catalog for `snapshot`, which keeps whatever is already loaded and has not changed.
    pub fn next(&self, snapshot: &Snapshot, grants: &Arc<OperatorFile>) -> Self {
        let mut next = Self { grants: grants.clone(), ..Self::empty(self.memory_budget) };
        let same_grants = Arc::ptr_eq(grants, &self.grants);
        let handler = |name: &String, record: &Arc<Record>| {
            let longer_names = snapshot.handlers.range::<String, _>((Excluded(name), Unbounded));
            let longer_names =
                longer_names.map(|(other, _)| other.as_str()).take_while(|other| other.starts_with(name));
            let ceded = EffectiveConfig::classes_ceded(name, longer_names, grants);
            match self.handlers.get(name) {
                Some(old)
                    if same_grants
                        && old.record == *record
                        && old.ceded_classes == ceded
                        && !self.can_provide_for(old) =>
                {
                    old.clone()
                }
                old => Arc::new(Handler::new(&next, name, record, ceded, old)),
            }
        };
        next.handlers = snapshot.handlers.iter().map(|(name, record)| (name.clone(), handler(name, record))).collect();
        // A handler that is refused still keeps its classes from others here, unless it has no right to them.
        let claims = snapshot.claims().map(|(class, name)| (class, &next.handlers[name])).filter(|(class, handler)| {
            (handler.current.is_ok() || EffectiveConfig::may_serve(&handler.record.current().manifest, grants))
                && !handler.ceded_classes.iter().any(|ceded| ceded.covers(class))
        });
        let ceded = next.handlers.values().flat_map(|handler| &handler.ceded_classes).map(|class| (class, None));
        next.routes = ceded.chain(claims.map(|(class, handler)| (class, Some(handler.clone())))).collect();
        next
    }

    /// Whether a secret or a folder that was missing has since appeared.
    pub fn can_provide_more(&self) -> bool {
        self.handlers().any(|handler| self.can_provide_for(handler))
    }

    fn can_provide_for(&self, handler: &Handler) -> bool {
        handler.is_not_provided_for && self.config_for(handler.record.current()).is_ok()
    }

    /// What keeps this worker from doing its job. One handler's own fault does not, while others can be served.
    pub fn unfitness(&self) -> Option<String> {
        let serves_none = self.handlers().all(|handler| handler.refusal().is_some());
        let handler = self.handlers().find(|handler| serves_none || handler.is_not_provided_for)?;
        Some(format!("cannot serve {}: {}", handler.name, handler.refusal()?))
    }

    /// What a version would get on this worker, or why it cannot run here.
    pub fn config_for(&self, version: &Version) -> Result<EffectiveConfig> {
        if let Some(fault) = &version.manifest.fault {
            bail!(
                "a newer jobcell deployed `{}`, with a setting that this one cannot read ({fault}); upgrade this one",
                version.manifest.name
            );
        }
        let config = EffectiveConfig::new(&version.manifest, &self.grants)?;
        let asked = config.policies().map(|policy| policy.memory).max().unwrap_or(0);
        ensure!(
            asked <= self.memory_budget,
            "handler `{}` asks for {} of memory, more than the worker's whole budget; \
             lower `memory`, or raise --memory-budget",
            version.manifest.name,
            Size(asked)
        );
        Ok(config)
    }

    pub fn handlers(&self) -> impl ExactSizeIterator<Item = &Arc<Handler>> + Clone {
        self.handlers.values()
    }

    pub fn route(&self, class: &str) -> Option<&Arc<Handler>> {
        self.routes.get(class)?.as_ref()
    }

    pub fn handler(&self, name: &str) -> Option<&Arc<Handler>> {
        self.handlers.get(name)
    }

    /// The handler whose jobs wait at `gate`, if there is one.
    pub fn handler_at(&self, gate: &Gate) -> Option<&Arc<Handler>> {
        match gate {
            Gate::Class(class) => self.route(class),
            _ => self.handler(gate.handler()?),
        }
    }

    pub fn versions(&self) -> impl Iterator<Item = &Arc<LoadedVersion>> {
        self.handlers().flat_map(|handler| handler.current.iter().chain(handler.canary.iter().map(|it| &it.version)))
    }

    /// What is granted to each handler that is new or changed since `old`, and `None` for each that is gone.
    pub fn grants_since<'a>(&'a self, old: &'a Self) -> Vec<(&'a str, Option<Granted>)> {
        let changed = self.handlers().filter(|new| !old.handler(&new.name).is_some_and(|old| Arc::ptr_eq(old, new)));
        let changed = changed
            .filter_map(|handler| Some((handler.name.as_str(), Some(handler.current.as_ref().ok()?.config.granted()))));
        changed
            .chain(old.handlers.keys().filter(|name| self.handler(name).is_none()).map(|name| (name.as_str(), None)))
            .collect()
    }

    /// The gates whose lanes had their turns set under limits that have changed since `old`.
    pub fn gates_with_new_limits(&self, old: &Self) -> Vec<Gate> {
        let limits = |handler: &Arc<Handler>| Some(handler.current.as_ref().ok()?.config.limits.clone());
        let changed = old.handlers().filter_map(|old| {
            let (before, after) = (limits(old).filter(Limits::any)?, self.handler(&old.name).and_then(limits));
            (after.as_ref() != Some(&before)).then(|| Vec::from_iter(before.gates(&old.name)))
        });
        changed.flatten().collect()
    }

    pub fn canaries(&self) -> impl Iterator<Item = (&str, &Canary)> {
        self.handlers().filter_map(|handler| Some((handler.name.as_str(), handler.canary.as_ref()?)))
    }

    pub fn refusals(&self) -> BTreeMap<String, String> {
        self.handlers().filter_map(|handler| Some((handler.name.clone(), handler.refusal()?))).collect()
    }
}

impl Handler {
    fn new(catalog: &Catalog, name: &str, record: &Arc<Record>, ceded: Vec<Pattern>, old: Option<&Arc<Self>>) -> Self {
        let prepare = |version: &Version| {
            let mut config = catalog.config_for(version)?;
            config.limits.since = record.created_at;
            config.cede(ceded.clone());
            anyhow::Ok(LoadedVersion::new(version.clone(), config))
        };
        let current = prepare(record.current());
        let is_not_provided_for = current.as_ref().is_err_and(|error| error.is::<NotProvided>());
        let current = current.map_err(|error| format!("{error:#}"));
        if let keys @ [_, ..] = &record.current().manifest.unknown_keys[..] {
            tracing::warn!(
                handler = name,
                ?keys,
                "a newer jobcell deployed this handler, with keys that this one ignores"
            );
        }
        if let Err(reason) = &current {
            tracing::error!(handler = name, reason, "cannot serve a handler, so its jobs are left to other workers");
        } else if old.is_some_and(|old| old.record.current != record.current) {
            tracing::info!(handler = name, version = record.current().number, "switched version");
        }
        // A canary that is not granted here is simply not used.
        let canary =
            record.canary_version().and_then(|(version, percent)| Some(Canary::new(prepare(version).ok()?, percent)));
        let id = old.map_or_else(HandlerId::unused, |old| old.id);
        Self {
            id,
            name: name.to_owned(),
            current,
            canary,
            is_not_provided_for,
            ceded_classes: ceded,
            record: record.clone(),
        }
    }

    /// The stable version, if this worker may start the handler's jobs.
    pub fn stable(&self) -> Option<&Arc<LoadedVersion>> {
        self.current.as_ref().ok().filter(|_| !self.record.paused)
    }

    pub fn is_canary(&self, version: &Arc<LoadedVersion>) -> bool {
        self.canary.as_ref().is_some_and(|canary| Arc::ptr_eq(&canary.version, version))
    }

    /// The version to run a job on. A canary that has not loaded within `patience` is passed over.
    pub fn choose(&self, entry: &Entry, patience: Duration, now: Instant) -> Option<&Arc<LoadedVersion>> {
        let canary = self.canary.as_ref().filter(|canary| canary.takes(entry)).map(|canary| &canary.version);
        self.stable()
            .map(|stable| canary.filter(|canary| !canary.availability().is_stalled(patience, now)).unwrap_or(stable))
    }

    pub fn ran<'a>(&'a self, version: &'a Arc<LoadedVersion>, entry: &'a Entry) -> Ran<'a> {
        let (policy, max_stored) = (version.config.policy(&entry.class), version.config.quotas.stored);
        Ran {
            entry,
            policy,
            handler: &self.name,
            version: version.number(),
            is_canary: self.is_canary(version),
            max_stored,
        }
    }

    pub fn refusal(&self) -> Option<String> {
        self.current.as_ref().map_or_else(|reason| Some(reason.clone()), |version| version.load_failure())
    }
}

impl scheduler::Handler for Arc<Handler> {
    fn id(&self) -> HandlerId {
        self.id
    }

    fn name(&self) -> &str {
        &self.name
    }

    /// Those of the stable version, which a canary's jobs count against too.
    fn limits(&self) -> Option<&Limits> {
        self.stable().map(|version| &version.config.limits).filter(|limits| limits.any())
    }

    fn availability(&self) -> Availability {
        self.stable().map_or(Availability::Withheld, |version| version.availability())
    }
}
