//! `jobcell.toml`: what the operator grants, and the terms that a handler gets under it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Deserialize;

use super::{ClassPolicy, Isolation, Manifest, Period, Size, file};
use crate::job::{Pattern, Policy, Routes};

const DEFAULT_MAX_TIMEOUT: Duration = Duration::from_hours(24);
const DEFAULT_MAX_MEMORY: u64 = 2 << 30;
const DEFAULT_MAX_ATTEMPTS: u32 = 1000;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OperatorFile {
    pub redis: Option<String>,
    pub namespace: Option<String>,
    pub queues: Vec<String>,
    pub concurrency: Option<usize>,
    pub memory_budget: Option<Size>,
    pub lease: Option<Period>,
    pub grace: Option<Period>,
    /// By handler name or pattern.
    pub handler: BTreeMap<Pattern, Grant>,
}

/// One `[handler.…]` table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    pub classes: Option<Vec<Pattern>>,
    pub push_classes: Option<Vec<Pattern>>,
    pub max_timeout: Option<Period>,
    pub max_cpu: Option<Period>,
    pub max_memory: Option<Size>,
    pub max_attempts: Option<u32>,
    pub max_snoozes: Option<u32>,
    pub max_delay: Option<Period>,
    pub max_keep_results: Option<Period>,
}

/// What a handler asked for and was granted.
#[derive(Debug)]
pub struct Terms {
    pub isolation: Isolation,
    shared: Policy,
    by_class: Routes<Policy>,
}

impl Terms {
    pub fn policy(&self, class: &str) -> &Policy {
        self.by_class.get(class).unwrap_or(&self.shared)
    }

    pub fn largest_memory(&self) -> u64 {
        self.by_class.values().map(|policy| policy.memory).fold(self.shared.memory, u64::max)
    }
}

impl OperatorFile {
    pub const FILE_NAME: &str = "jobcell.toml";

    pub fn read(path: &Path) -> Result<Self> {
        file::read(path)
    }

    pub fn allows_classes(&self, manifest: &Manifest) -> bool {
        Applicable::new(self, &manifest.name)
            .allow_classes("classes", |grant| &grant.classes, &manifest.classes)
            .is_ok()
    }

    /// Holds what `manifest` asks for against the grants. A refusal gives the line that would allow it.
    pub fn terms(&self, manifest: &Manifest) -> Result<Terms> {
        manifest.check()?;
        let grants = Applicable::new(self, &manifest.name);
        grants.allow_classes("classes", |grant| &grant.classes, &manifest.classes)?;
        let policy = |own| grants.policy(manifest, own);
        let by_class = manifest.class.iter().map(|(class, own)| Ok((class, policy(own)?))).collect::<Result<_>>()?;
        Ok(Terms { isolation: manifest.isolation, shared: policy(&ClassPolicy::default())?, by_class })
    }
}

/// The tables that match one handler, the most specific first.
struct Applicable<'a> {
    file: &'a OperatorFile,
    name: &'a str,
    tables: Vec<&'a Grant>,
}

impl<'a> Applicable<'a> {
    fn new(file: &'a OperatorFile, name: &'a str) -> Self {
        let mut tables: Vec<_> = file.handler.iter().filter(|(pattern, _)| pattern.matches(name)).collect();
        tables.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.rank()));
        Self { file, name, tables: tables.into_iter().map(|(_, grant)| grant).collect() }
    }

    fn get<T: Clone>(&self, key: impl Fn(&Grant) -> &Option<T>) -> Option<T> {
        self.tables.iter().find_map(|grant| key(grant).clone())
    }

    fn refuse(&self, wish: impl Display, line: impl Display) -> Result<()> {
        let name = self.name;
        bail!(
            "handler `{name}` asks for {wish}, which is not granted; \
             to grant it, put `{line}` under [handler.\"{name}\"] in the worker's jobcell.toml"
        )
    }

    fn within<T: PartialOrd + Display>(&self, key: &str, asked: T, ceiling: T) -> Result<()> {
        if asked <= ceiling {
            return Ok(());
        }
        let value = asked.to_string();
        let quote = if value.parse::<u32>().is_ok() { "" } else { "\"" };
        let ceiling_key = key.trim_start_matches("max_");
        self.refuse(format!("{key} = {asked} (above {ceiling})"), format!("max_{ceiling_key} = {quote}{value}{quote}"))
    }

    fn allow_classes(&self, key: &str, list: fn(&Grant) -> &Option<Vec<Pattern>>, asked: &[Pattern]) -> Result<()> {
        // Once the file ties any handler to its classes, one that it does not mention gets none.
        if self.file.handler.values().all(|grant| grant.classes.is_none()) && self.get(list).is_none() {
            return Ok(());
        }
        let granted = self.get(list).or_else(|| self.get(|grant| &grant.classes)).unwrap_or_default();
        let granted = granted.iter().map(|class| class.as_str().replace("{name}", self.name).parse());
        let granted: Vec<Pattern> = granted.collect::<Result<_>>()?;
        match asked.iter().find(|class| !granted.iter().any(|granted| granted.covers(class))) {
            Some(class) => self.refuse(format!("the class {class}"), format!("{key} = ['{class}']")),
            None => Ok(()),
        }
    }

    fn policy(&self, manifest: &Manifest, own: &ClassPolicy) -> Result<Policy> {
        let usual = Policy::default();
        let max_timeout = self.get(|grant| &grant.max_timeout).unwrap_or(Period(DEFAULT_MAX_TIMEOUT));
        let max_cpu = self.get(|grant| &grant.max_cpu);
        let max_memory = self.get(|grant| &grant.max_memory).unwrap_or(Size(DEFAULT_MAX_MEMORY));
        let max_attempts = self.get(|grant| &grant.max_attempts).unwrap_or(DEFAULT_MAX_ATTEMPTS);
        // What a handler leaves unset is lowered to the ceiling, not refused.
        let defaults = Policy {
            timeout: usual.timeout.min(max_timeout.0),
            cpu: max_cpu.map(|period| period.0),
            memory: usual.memory.min(max_memory.0),
            max_attempts: usual.max_attempts.min(max_attempts),
            max_snoozes: self.get(|grant| &grant.max_snoozes).unwrap_or(usual.max_snoozes),
            max_delay: self.get(|grant| &grant.max_delay).map_or(usual.max_delay, |period| period.0),
            max_keep_results: self.get(|grant| &grant.max_keep_results).map_or(usual.max_keep_results, |p| p.0),
            ..usual
        };
        let policy = manifest.policy(own, &defaults);
        self.within("timeout", Period(policy.timeout), max_timeout)?;
        if let Some((cpu, max_cpu)) = policy.cpu.zip(max_cpu) {
            self.within("cpu", Period(cpu), max_cpu)?;
        }
        self.within("memory", Size(policy.memory), max_memory)?;
        self.within("max_attempts", policy.max_attempts, max_attempts)?;
        self.within("keep_results", Period(policy.keep_results.unwrap_or_default()), Period(policy.max_keep_results))?;
        if let Some(class) = &policy.on_failure {
            self.allow_classes("push_classes", |grant| &grant.push_classes, &[class.parse()?])?;
        }
        Ok(policy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(grants: &str, asked: &str) -> Result<Terms> {
        file::parse::<OperatorFile>(grants)?.terms(&file::parse(&format!("name = 'acme'\n{asked}"))?)
    }

    #[test]
    fn the_most_specific_table_wins_key_by_key() {
        let grants = "[handler.'*']\nmax_memory = '8MiB'\nmax_timeout = '1s'\n[handler.acme]\nmax_timeout = '9s'";
        let terms = terms(grants, "classes = ['a*']\n[class.ab]\nmax_attempts = 7").unwrap();
        let policy = terms.policy("ab");
        assert_eq!((policy.memory, policy.timeout.as_secs(), policy.max_attempts), (8 << 20, 9, 7));
        assert_eq!(terms.policy("ac").max_attempts, 3);
    }

    #[test]
    fn a_refusal_gives_the_line_to_add() {
        let refusal = terms("", "classes = ['a']\nmemory = '3GiB'").unwrap_err().to_string();
        assert!(refusal.contains(r#"put `max_memory = "3GiB"` under [handler."acme"]"#), "{refusal}");
    }

    #[test]
    fn tenants_are_kept_to_their_own_classes() {
        let grants = "[handler.'*']\nclasses = ['{name}.*']";
        assert!(terms(grants, "classes = ['acme.x']\non_failure = 'acme.alert'").is_ok());
        assert!(terms(grants, "classes = ['acme*']").is_err());
        assert!(terms(grants, "classes = ['acme.x']\non_failure = 'other.x'").is_err());
        assert!(terms("[handler.other]\nclasses = ['other.*']", "classes = ['*']").is_err());
    }
}
