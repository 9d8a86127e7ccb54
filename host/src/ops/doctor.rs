//! Checks that Redis, the queues and this machine are fit to run jobs. Each fault comes with its fix.

use anyhow::Result;
use serde::Serialize;

use super::status::status;
use crate::config::{EffectiveConfig, NotProvided, OperatorFile};
use crate::job::Gate;
use crate::sandbox::{Sandbox, has_fast_reset};
use crate::store::queue::Driver;
use crate::store::registry::Snapshot;
use crate::store::{Eviction, Queue, Registry, ServerInfo};
use crate::text::plural;
use crate::worker::Options;

/// Each of a worker's slots takes about this many of the process's memory mappings.
const MAPPINGS_PER_SLOT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// It could not be checked.
    Unknown,
    Warning,
    /// A worker would not start, or would not work.
    Problem,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
}

#[derive(Default)]
pub struct Checkup {
    pub findings: Vec<Finding>,
}

impl Checkup {
    fn add(&mut self, check: &'static str, level: Level, message: impl Into<String>) {
        let finding = Finding { check, level, message: message.into() };
        // Several queues on one server would repeat it.
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    fn judge(&mut self, check: &'static str, warning: Option<String>, otherwise: impl Into<String>) {
        match warning {
            Some(warning) => self.add(check, Level::Warning, warning),
            None => self.add(check, Level::Ok, otherwise),
        }
    }

    /// Notes an error as a problem.
    pub fn require<T>(&mut self, check: &'static str, result: Result<T>) -> Option<T> {
        result.inspect_err(|error| self.add(check, Level::Problem, format!("{error:#}"))).ok()
    }

    pub async fn redis(&mut self, registry: &Registry, queues: &[Queue], file: &OperatorFile) {
        let redis = registry.redis();
        self.add(
            "connection",
            Level::Ok,
            format!("{}{}", redis.address(), if redis.is_cluster() { ", a Cluster" } else { "" }),
        );
        self.server(registry.server_info().await);
        for queue in queues {
            self.server(queue.server_info().await);
        }
        let Some(handlers) = self.require("namespace", registry.snapshot().await) else { return };
        self.grants(&handlers, file);
        self.access(registry, queues).await;
        for queue in queues {
            self.queue(registry, queue).await;
        }
    }

    fn server(&mut self, info: Result<ServerInfo>) {
        let Ok(info) = info else {
            let unknown = "cannot tell its version, or whether it evicts or persists, since INFO is refused; add +info to the ACL";
            return self.add("server", Level::Unknown, unknown);
        };
        if !info.has("redis_version") {
            self.add("version", Level::Unknown, "cannot tell; it must be 6.2 or later");
        } else if self.require("version", info.check_version()).is_some() {
            self.add("version", Level::Ok, info.product());
        }
        match info.eviction() {
            Eviction::Never => self.add("eviction", Level::Ok, "no key is ever evicted"),
            Eviction::ExpiringKeys(policy) => {
                let evicts = format!("{policy} may delete kept results; set `maxmemory-policy noeviction`");
                self.add("eviction", Level::Warning, evicts);
            }
            Eviction::AnyKey(_) => _ = self.require("eviction", info.check_eviction()),
            Eviction::Unknown => self.add("eviction", Level::Unknown, Eviction::CANNOT_TELL),
        }
        if info.number("maxmemory") > 0 && info.number("used_memory") > info.number("maxmemory") / 10 * 9 {
            self.add("memory", Level::Warning, "over 90% of `maxmemory` is used, and pushes fail at 100%; raise it");
        }
        let (level, message) = match (info.text("aof_enabled"), info.text("aof_last_write_status")) {
            ("", _) => (Level::Unknown, "cannot tell whether jobs outlast a restart; ask its provider".to_owned()),
            ("0", _) => {
                (Level::Warning, "a restart loses every job since the last snapshot; set `appendonly yes`".to_owned())
            }
            (_, "err") => (Level::Warning, "the append-only file cannot be written; free some disk".to_owned()),
            _ => {
                (Level::Ok, format!("an append-only file, and {}", plural(info.number("connected_slaves"), "replica")))
            }
        };
        self.add("persistence", level, message);
    }

    /// Whether a worker on this machine, with this file, would serve what is deployed.
    fn grants(&mut self, handlers: &Snapshot, file: &OperatorFile) {
        let before = self.findings.len();
        for (name, reason) in &handlers.unreadable {
            self.add("handlers", Level::Problem, format!("handler `{name}`: {reason}"));
        }
        for record in handlers.handlers.values() {
            match EffectiveConfig::new(&record.current().manifest, file) {
                Ok(_) => {}
                Err(error) if error.is::<NotProvided>() => self.add("handlers", Level::Problem, format!("{error:#}")),
                Err(_) if file.place.is_none() => {
                    self.add(
                        "handlers",
                        Level::Unknown,
                        "cannot tell what workers grant; name their file with --config",
                    );
                }
                Err(error) => self.add("handlers", Level::Warning, format!("{error:#}")),
            }
        }
        if self.findings.len() == before {
            self.add("handlers", Level::Ok, "each is granted what it asks for");
        }
    }

    async fn access(&mut self, registry: &Registry, queues: &[Queue]) {
        let tried = async {
            // No worker has this id, so it writes nothing.
            registry.leave("").await?;
            futures_util::future::try_join_all(queues.iter().map(Queue::try_as_worker)).await
        };
        if self.require("acl", tried.await).is_some() {
            let deaf =
                registry.news().await.err().map(|error| format!("deploys will take seconds to be noticed: {error:#}"));
            self.judge("acl", deaf, "this user can do what a worker does");
        }
    }

    async fn queue(&mut self, registry: &Registry, queue: &Queue) {
        let Some(status) = self.require("queue", status(registry, queue).await) else { return };
        let prefix = queue.prefix();
        let idle = status.workers.is_empty().then(|| format!("none serves {prefix}; start one with `jobcell work`"));
        self.judge("workers", idle, format!("{prefix} has {}", plural(status.workers.len(), "worker")));
        status.troubles().for_each(|(check, trouble)| self.add(check, Level::Warning, trouble));
        if status.troubles().all(|(check, _)| check != "unowned") {
            self.add("unowned", Level::Ok, format!("every job in {prefix} that is being processed has an owner"));
        }
        if status.counts.driver == Driver::List
            && let Some(unread @ 1..) = self.require("driver", queue.unread_in_stream().await)
        {
            let jobs = plural(unread, "job");
            let message =
                format!("{prefix} uses lists, and has {jobs} in its stream; start workers with --driver stream");
            self.add("driver", Level::Warning, message);
        }
        let before = self.findings.len();
        for held in status.held_for.iter().filter(|held| held.needs_a_person) {
            let fix = if let Gate::Class(_) = held.gate {
                "; deploy one, or start workers with --forward-unknown"
            } else {
                ""
            };
            self.add("held", Level::Warning, format!("{} in {prefix}: {}{fix}", plural(held.jobs, "job"), held.reason));
        }
        if self.findings.len() == before {
            self.add("held", Level::Ok, format!("no job in {prefix} lacks a handler"));
        }
    }

    pub async fn machine(&mut self) {
        let usual = Options::default();
        let sandbox = Sandbox::new(usual.concurrency, usual.memory_budget, std::sync::Arc::new(Vec::new));
        if let Some(sandbox) = self.require("sandbox", sandbox) {
            let slow = "there is no address space for the instance pool; lift `ulimit -v`, and set vm.overcommit_memory to 0 or 1";
            self.judge("sandbox", (!sandbox.is_pooled()).then(|| slow.to_owned()), "instances come from the pool");
            if self.require("cache", sandbox.try_itself().await).is_some() {
                self.add("cache", Level::Ok, "a component was compiled into it, and ran");
            }
        }
        let slow = "without PAGEMAP_SCAN, a fresh instance costs more; run Linux 6.7 or later";
        self.judge(
            "kernel",
            (!has_fast_reset()).then(|| slow.to_owned()),
            "only the pages that a job dirtied are cleared",
        );
        let mappings = std::fs::read_to_string("/proc/sys/vm/max_map_count")
            .ok()
            .and_then(|text| text.trim().parse::<usize>().ok());
        let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum;
        let tight = if mappings.is_some_and(|most| most < usual.concurrency * MAPPINGS_PER_SLOT * 2) {
            Some("too few memory mappings are allowed; set vm.max_map_count to 262144")
        } else {
            files
                .filter(|most| *most < 16_384)
                .map(|_| "too few open files are allowed; raise `ulimit -Hn`, or LimitNOFILE, to 65536")
        };
        self.judge("limits", tight.map(str::to_owned), "enough mappings and open files for the default concurrency");
    }
}
