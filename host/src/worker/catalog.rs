//! The handlers that this worker knows of at one moment, and which of them serves a class.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::Worker;
use super::canary::Canary;
use super::pace::Seat;
use super::release::Release;
use crate::config::{Granted, OperatorFile, Terms};
use crate::job::{Entry, Limits, Routes};
use crate::store::registry::{Record, Snapshot};

#[derive(Default)]
pub struct Catalog {
    handlers: HashMap<String, Arc<Handler>>,
    routes: Routes<Arc<Handler>>,
    grants: Arc<OperatorFile>,
    /// Whether a job with no handler goes to another queue.
    pub forwards_unknown: bool,
}

pub struct Handler {
    pub name: String,
    /// Outlives versions, since jobs of an old one may still be running.
    pub seat: Arc<Seat>,
    /// Or why this worker will not serve it.
    pub release: Result<Arc<Release>, String>,
    pub canary: Option<Canary>,
    record: Arc<Record>,
}

impl Catalog {
    /// The catalog for `snapshot`, which keeps whatever is already loaded and has not changed.
    pub fn next(&self, worker: &Worker, snapshot: &Snapshot, grants: &Arc<OperatorFile>) -> Self {
        let same_grants = Arc::ptr_eq(grants, &self.grants);
        let handler = |name: &String, record: &Arc<Record>| match self.handlers.get(name) {
            Some(old) if same_grants && old.record == *record => old.clone(),
            old => Arc::new(Handler::new(worker, name, record, grants, old)),
        };
        let handlers: HashMap<_, _> =
            snapshot.handlers.iter().map(|(name, record)| (name.clone(), handler(name, record))).collect();
        // A handler that is refused still keeps its classes from others here, unless it has no right to them.
        let claims = snapshot.claims().map(|(class, name)| (class, handlers[name].clone()));
        let routes = claims
            .filter(|(_, handler)| {
                handler.release.is_ok() || Terms::may_serve(&handler.record.current().manifest, grants)
            })
            .collect();
        Self { handlers, routes, grants: grants.clone(), forwards_unknown: worker.options.forward_unknown.is_some() }
    }

    pub fn len(&self) -> usize {
        self.handlers.len()
    }

    pub fn route(&self, class: &str) -> Option<&Arc<Handler>> {
        self.routes.get(class)
    }

    pub fn handler(&self, name: &str) -> Option<&Arc<Handler>> {
        self.handlers.get(name)
    }

    /// The handler, if there is just one.
    pub fn only(&self) -> Option<&Arc<Handler>> {
        self.handlers.values().next().filter(|_| self.len() == 1)
    }

    pub fn releases(&self) -> impl Iterator<Item = &Arc<Release>> {
        self.handlers
            .values()
            .flat_map(|handler| handler.release.iter().chain(handler.canary.as_ref().map(|canary| &canary.release)))
    }

    /// The terms of each handler that is new or changed since `old`, and `None` for each that is gone.
    pub fn grants_since<'a>(&'a self, old: &'a Self) -> Vec<(&'a str, Option<Granted>)> {
        let changed =
            self.handlers.values().filter(|new| !old.handler(&new.name).is_some_and(|old| Arc::ptr_eq(old, new)));
        let changed = changed
            .filter_map(|handler| Some((handler.name.as_str(), Some(handler.release.as_ref().ok()?.terms.granted()))));
        changed
            .chain(old.handlers.keys().filter(|name| self.handler(name).is_none()).map(|name| (name.as_str(), None)))
            .collect()
    }

    pub fn canaries(&self) -> impl Iterator<Item = (&str, &Canary)> {
        self.handlers.values().filter_map(|handler| Some((handler.name.as_str(), handler.canary.as_ref()?)))
    }

    pub fn refusals(&self) -> BTreeMap<String, String> {
        self.handlers.values().filter_map(|handler| Some((handler.name.clone(), handler.refusal()?))).collect()
    }
}

impl Handler {
    fn new(worker: &Worker, name: &str, record: &Arc<Record>, grants: &OperatorFile, old: Option<&Arc<Self>>) -> Self {
        let version = record.current();
        let release = match worker.loader.terms(version, grants) {
            Ok(terms) => Ok(Release::new(version.clone(), terms)),
            Err(error) => {
                let reason = format!("{error:#}");
                tracing::error!(
                    handler = name,
                    reason,
                    "cannot serve a handler, so its jobs are left to other workers"
                );
                Err(reason)
            }
        };
        if release.is_ok() && old.is_some_and(|old| old.record.current != record.current) {
            tracing::info!(handler = name, version = version.number, "switched version");
        }
        let seat = old.map_or_else(|| worker.board.new_seat(), |old| old.seat.clone());
        // A canary that is not granted here is simply not used.
        let canary = record.canary_version().and_then(|(version, percent)| {
            Some(Canary::new(Release::new(version.clone(), worker.loader.terms(version, grants).ok()?), percent))
        });
        Self { name: name.to_owned(), seat, release, canary, record: record.clone() }
    }

    /// The stable version, if this worker may start the handler's jobs.
    pub fn stable(&self) -> Option<&Arc<Release>> {
        self.release.as_ref().ok().filter(|_| !self.record.paused)
    }

    pub fn is_canary(&self, release: &Arc<Release>) -> bool {
        self.canary.as_ref().is_some_and(|canary| Arc::ptr_eq(&canary.release, release))
    }

    /// Those of the stable version, which a canary's jobs count against too.
    pub fn limits(&self) -> Option<&Limits> {
        self.stable().map(|release| &release.terms.limits).filter(|limits| limits.any())
    }

    /// The version to run a job on. A canary that has not loaded within `patience` is passed over.
    pub fn choose(&self, entry: &Entry, patience: Duration) -> Option<&Arc<Release>> {
        let canary = self.canary.as_ref().filter(|canary| canary.takes(entry) && !canary.release.is_stalled(patience));
        self.stable().map(|stable| canary.map_or(stable, |canary| &canary.release))
    }

    pub fn refusal(&self) -> Option<String> {
        self.release.as_ref().map_or_else(|reason| Some(reason.clone()), |release| release.load_failure())
    }
}
