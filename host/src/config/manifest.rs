//! `handler.toml`: what a handler asks for.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{HostPattern, Period, Rate, file, with_policy_keys};
use crate::job::{Backoff, Kind, Limit, Limits, Pattern, Policy, Routes, check_class};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "runner", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    /// A fresh instance for every job
    #[default]
    Job,
    /// Instances are reused among the handler's own jobs
    Handler,
}

with_policy_keys! {
    flags: false,
    #[skip_serializing_none]
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct Manifest {
        pub name: String,
        pub classes: Vec<Pattern>,
    } {
        pub isolation: Isolation,
        pub key: Option<String>,
        pub rate_per_key: Option<Rate>,
        pub max_concurrent_per_key: Option<u32>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub allow_hosts: Vec<HostPattern>,
        pub push_classes: Option<Vec<Pattern>>,
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        pub settings: BTreeMap<String, String>,
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        pub class: BTreeMap<Pattern, ClassPolicy>,
    }
}

with_policy_keys! {
    flags: false,
    /// A `[class.…]` table.
    #[skip_serializing_none]
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct ClassPolicy {} {}
}

pub fn check_handler_name(name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    ensure!(
        name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(allowed),
        "{name:?} cannot name a handler; use up to 64 letters, digits, `-`, `_` and `.`, starting with a letter or digit"
    );
    Ok(())
}

impl Manifest {
    pub const FILE_NAME: &str = "handler.toml";

    pub fn read(path: &Path) -> Result<Self> {
        file::read(&path.into())
    }

    pub fn parse(text: &str) -> Result<Self> {
        file::parse(text)
    }

    /// Refuses what could never work, whatever is granted.
    pub fn check(&self) -> Result<()> {
        check_handler_name(&self.name).map_err(|error| anyhow::anyhow!("{error}, and pass it as --name"))?;
        ensure!(
            !self.classes.is_empty(),
            "handler `{}` serves no class; pass --class, or set `classes` in handler.toml",
            self.name
        );
        check_policy(&self.policy(&ClassPolicy::default(), &Policy::default()))?;
        check_limits(&self.limits())?;
        for (class, own) in &self.class {
            ensure!(self.serves(class), "[class.'{class}'] is not among `classes`; add it there");
            check_policy(&self.policy(own, &Policy::default())).with_context(|| format!("[class.'{class}']"))?;
        }
        Ok(())
    }

    pub fn limits(&self) -> Limits {
        let limit = |rate: Option<Rate>, concurrent| Limit { rate: rate.map(|rate| rate.0), concurrent };
        let (in_all, per_key) =
            (limit(self.rate, self.max_concurrent), limit(self.rate_per_key, self.max_concurrent_per_key));
        let classes = self.class.iter().map(|(class, own)| (class.clone(), limit(own.rate, own.max_concurrent)));
        let classes = classes.filter(|(_, limit)| *limit != Limit::default()).collect();
        Limits { in_all, per_key, ceiling: None, key: self.key.clone(), classes, since: 0 }
    }

    pub fn serves(&self, class: &Pattern) -> bool {
        self.classes.iter().any(|served| served.covers(class))
    }

    /// What it asks for the jobs of one class.
    pub fn policy_for(&self, class: &str) -> Policy {
        let tables = Routes::from_iter(&self.class);
        self.policy(tables.get(class).copied().unwrap_or(&ClassPolicy::default()), &Policy::default())
    }

    /// Whether jobcell 0.1.0 can read it. Later ones pass over keys that they do not know.
    pub fn suits_first_release(&self) -> bool {
        self.limits().classes.is_empty()
    }

    /// Every policy that it asks for.
    pub fn policies(&self) -> Vec<Policy> {
        let (shared, defaults) = (ClassPolicy::default(), Policy::default());
        self.class.values().chain([&shared]).map(|own| self.policy(own, &defaults)).collect()
    }

    /// The policy for a class with `own` keys, with `defaults` for whatever nothing sets.
    pub fn policy(&self, own: &ClassPolicy, defaults: &Policy) -> Policy {
        let period = |own: Option<Period>, shared: Option<Period>| own.or(shared).map(|period| period.0);
        let first = period(own.backoff, self.backoff).unwrap_or(defaults.backoff.after(1, 0.0));
        Policy {
            timeout: period(own.timeout, self.timeout).unwrap_or(defaults.timeout),
            cpu: period(own.cpu, self.cpu).or(defaults.cpu),
            memory: own.memory.or(self.memory).map_or(defaults.memory, |size| size.0),
            max_attempts: own.max_attempts.or(self.max_attempts).unwrap_or(defaults.max_attempts),
            backoff: period(own.max_backoff, self.max_backoff)
                .map_or(Backoff::Fixed(first), |max| Backoff::Exponential { first, max }),
            keep_results: period(own.keep_results, self.keep_results),
            on: self.on.iter().chain(&own.on).map(|(&kind, &action)| (kind, action)).collect(),
            on_failure: own.on_failure.clone().or_else(|| self.on_failure.clone()),
            ..*defaults
        }
    }
}

fn check_limits(Limits { in_all, per_key, key, classes, .. }: &Limits) -> Result<()> {
    ensure!(
        classes.values().chain([in_all, per_key]).all(|limit| limit.concurrent != Some(0)),
        "a `max_concurrent` of 0 would never start a job; use `jobcell pause` for that"
    );
    for (outer, inner) in classes.keys().flat_map(|outer| classes.keys().map(move |inner| (outer, inner))) {
        ensure!(
            outer == inner || !outer.covers(inner),
            "[class.'{inner}'] is within [class.'{outer}'], and a job can be under the `rate` and `max_concurrent` of only one \
             table; keep them in one, or give one of the two a handler of its own"
        );
    }
    match key {
        Some(key) => ensure!(key.starts_with('/'), "`key` is a JSON pointer into the params; write it as \"/{key}\""),
        None => {
            ensure!(*per_key == Limit::default(), "a limit per key needs `key`, a JSON pointer such as \"/tenant\"")
        }
    }
    Ok(())
}

fn check_policy(policy: &Policy) -> Result<()> {
    ensure!(!policy.timeout.is_zero(), "`timeout` is zero, so no job could run; try \"60s\"");
    ensure!(policy.cpu.is_none_or(|cpu| !cpu.is_zero()), "`cpu` is zero, so no job could run; leave it out");
    ensure!(policy.memory >= 64 << 10, "`memory` is less than one 64KiB page; try \"128MiB\"");
    ensure!(policy.max_attempts > 0, "`max_attempts` is 0; use 1 for a job that is never retried");
    if let Backoff::Exponential { first, max } = policy.backoff {
        ensure!(first <= max, "`max_backoff` is shorter than `backoff`, the first wait; raise it");
    }
    for kind in [Kind::Malformed, Kind::Crashed, Kind::Cancelled] {
        ensure!(!policy.on.contains_key(&kind), "`on` cannot change `{kind}`, which no handler sees; remove it");
    }
    policy.on_failure.as_deref().map_or(Ok(()), check_class).context("`on_failure`")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(text: &str) -> String {
        format!("{:#}", file::parse::<Manifest>(text).and_then(|manifest| manifest.check()).unwrap_err())
    }

    #[test]
    fn mistakes_name_their_line_and_fix() {
        assert_eq!(fault("name = 'a'\ntimout = '1s'"), "line 2: unknown key `timout`; did you mean `timeout`?");
        assert!(fault("max_attempts = '3'").contains("whole number"));
        assert!(fault("name\u{a0}= 'a'").contains("no-break space"));
        assert!(fault("timeout = 60").contains("such as \"30s\""));
        assert!(fault(r#"classes = ["App\Jobs\X"]"#).contains("single quotes"));
        assert!(fault("name = 'a'").contains("--class"));
        assert!(fault("max_concurrent = -1").contains("out of range"));
        assert!(fault("[class.a]\nrate_per_key = '1/s'").contains("not in a [class"));
        let nested = "name = 'a'\nclasses = ['*']\nclass.'a*'.rate = '1/s'\nclass.ab.max_concurrent = 1";
        assert!(fault(nested).contains("only one table"));
        assert!(fault("name = 'a'\nclasses = ['x']\n[class.y]").contains("not among `classes`"));
    }
}
