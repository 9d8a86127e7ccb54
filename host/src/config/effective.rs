//! What a handler gets: what it asked for, held against what the operator granted.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{
    ClassPolicy, Folder, Grant, HostPattern, Isolation, Manifest, Mask, NetworkRules, OperatorFile, Period, Place,
    Rate, Size,
};
use crate::job::{Limits, Pattern, Policy, Routes, normal_class};

const DEFAULT_MAX_TIMEOUT: Duration = Duration::from_hours(24);
const DEFAULT_MAX_MEMORY: u64 = 2 << 30;
const DEFAULT_MAX_ATTEMPTS: u32 = 1000;

pub struct EffectiveConfig {
    pub handler: String,
    pub isolation: Isolation,
    pub limits: Limits,
    pub push_classes: Vec<Pattern>,
    /// Those of handlers whose names go on from its own, as `acme.eu.*` does from `acme.*`. It neither serves nor pushes them.
    pub ceded_classes: Vec<Pattern>,
    pub network: NetworkRules,
    pub folders: Vec<GrantedFolder>,
    /// Secrets included.
    pub settings: BTreeMap<String, String>,
    secret_names: Vec<String>,
    pub mask: Mask,
    pub quotas: Quotas,
    shared: Policy,
    by_class: Routes<Policy>,
}

/// Marks a refusal that is no fault of the handler's.
#[derive(Debug)]
pub struct NotProvided;

impl Display for NotProvided {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("this machine lacks what jobcell.toml grants")
    }
}

pub struct GrantedFolder {
    pub place: Place,
    /// Where the handler sees it.
    pub at: String,
    pub writable: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Quotas {
    /// These are for each attempt.
    pub follow_ups: u64,
    pub requests: u64,
    pub store_calls: u64,
    pub transfer: u64,
    /// These are for the handler.
    pub key_value: u64,
    pub stored: u64,
}

/// What an operator may be shown of it. It has the names of secrets, and none of their values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Granted {
    pub timeout: Period,
    pub cpu: Option<Period>,
    pub memory: Size,
    pub max_attempts: u32,
    pub hosts: Vec<HostPattern>,
    pub push_classes: Vec<Pattern>,
    pub folders: Vec<String>,
    pub secrets: Vec<String>,
    pub key_value: Size,
    pub stored: Option<Size>,
    pub max_concurrent: Option<u32>,
    pub max_rate: Option<Rate>,
}

impl EffectiveConfig {
    /// A refusal gives the line that would allow what `manifest` asks for.
    pub fn new(manifest: &Manifest, file: &OperatorFile) -> Result<Self> {
        manifest.check()?;
        let grants = Grants::new(file, &manifest.name);
        grants.allow_serving(&manifest.classes)?;
        let policy = |own| grants.policy(manifest, own);
        let secrets = grants.secrets().context(NotProvided)?;
        Ok(Self {
            handler: manifest.name.clone(),
            isolation: manifest.isolation,
            limits: grants.limits(manifest)?,
            push_classes: grants.push_classes(manifest)?,
            ceded_classes: Vec::new(),
            network: grants.network(manifest)?,
            folders: grants.folders().context(NotProvided)?,
            secret_names: secrets.keys().cloned().collect(),
            mask: Mask::new(secrets.values()),
            settings: manifest
                .settings
                .clone()
                .into_iter()
                .chain(grants.merged(|grant| &grant.settings))
                .chain(secrets)
                .collect(),
            quotas: Quotas {
                follow_ups: grants.get(|grant| &grant.max_follow_ups).unwrap_or(1000),
                requests: grants.get(|grant| &grant.max_requests).unwrap_or(10_000),
                store_calls: grants.get(|grant| &grant.max_store_calls).unwrap_or(100_000),
                transfer: grants.get(|grant| &grant.max_transfer).map_or(1 << 30, |size| size.0),
                key_value: grants.get(|grant| &grant.max_key_value).map_or(16 << 20, |size| size.0),
                stored: grants.get(|grant| &grant.max_stored).map_or(256 << 20, |size| size.0),
            },
            shared: policy(&ClassPolicy::default())?,
            by_class: manifest.class.iter().map(|(class, own)| Ok((class, policy(own)?))).collect::<Result<_>>()?,
        })
    }

    /// Those of a handler that asks for nothing, and is granted nothing.
    pub fn with_no_grants(handler: &str) -> Result<Self> {
        let manifest = Manifest { name: handler.to_owned(), classes: vec![handler.parse()?], ..Manifest::default() };
        Self::new(&manifest, &OperatorFile::default())
    }

    /// A report of a failure is a push too, and one that names a ceded class is dropped.
    pub fn cede(&mut self, classes: Vec<Pattern>) {
        for policy in self.by_class.values_mut().chain([&mut self.shared]) {
            policy.on_failure.take_if(|class| classes.iter().any(|ceded| ceded.matches(normal_class(class))));
        }
        self.ceded_classes = classes;
    }

    /// Whether the handler has a right to its classes, whatever else it is refused.
    pub fn may_serve(manifest: &Manifest, file: &OperatorFile) -> bool {
        Grants::new(file, &manifest.name).allow_serving(&manifest.classes).is_ok()
    }

    /// The classes that `{name}` gives to `others`, and that it would also give to the handler `name`.
    pub fn classes_ceded<'a>(name: &str, others: impl Iterator<Item = &'a str>, file: &OperatorFile) -> Vec<Pattern> {
        let grants = Grants::new(file, name);
        let granted = [grants.get(|grant| &grant.classes), grants.get(|grant| &grant.push_classes)];
        let granted = Vec::from_iter(granted.into_iter().flatten().flatten());
        let theirs = others.flat_map(|other| granted.iter().map(move |class| (class, class.for_handler(other))));
        let overlapping = theirs.filter(|(class, theirs)| *class != theirs && class.for_handler(name).covers(theirs));
        overlapping.map(|(_, theirs)| theirs).filter(|theirs| !granted.contains(theirs)).collect()
    }

    pub fn policy(&self, class: &str) -> &Policy {
        self.by_class.get(class).unwrap_or(&self.shared)
    }

    pub fn granted(&self) -> Granted {
        let folder =
            |folder: &GrantedFolder| format!("{}{}", folder.at, if folder.writable { " (writable)" } else { "" });
        Granted {
            timeout: Period(self.shared.timeout),
            cpu: self.shared.cpu.map(Period),
            memory: Size(self.shared.memory),
            max_attempts: self.shared.max_attempts,
            hosts: self.network.asked.clone(),
            push_classes: self.push_classes.clone(),
            folders: self.folders.iter().map(folder).collect(),
            secrets: self.secret_names.clone(),
            key_value: Size(self.quotas.key_value),
            stored: Some(Size(self.quotas.stored)),
            max_concurrent: self.limits.in_all.concurrent,
            max_rate: self.limits.ceiling.map(Rate),
        }
    }

    pub fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.by_class.values().chain([&self.shared])
    }
}

/// The tables of the operator's file that match one handler, the most specific first.
struct Grants<'a> {
    file: &'a OperatorFile,
    name: &'a str,
    tables: Vec<&'a Grant>,
}

impl<'a> Grants<'a> {
    fn new(file: &'a OperatorFile, name: &'a str) -> Self {
        let mut tables: Vec<_> = file.handler.iter().filter(|(pattern, _)| pattern.matches(name)).collect();
        tables.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.rank()));
        Self { file, name, tables: tables.into_iter().map(|(_, grant)| grant).collect() }
    }

    fn get<T: Clone>(&self, key: impl Fn(&Grant) -> &Option<T>) -> Option<T> {
        self.tables.iter().find_map(|grant| key(grant).clone())
    }

    fn refuse(&self, request: impl Display, line: impl Display) -> Result<()> {
        let name = self.name;
        bail!(
            "handler `{name}` asks for {request}, which is not granted; \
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

    /// A map from every table, where the more specific table wins each key.
    fn merged<T: Clone>(&self, key: impl Fn(&Grant) -> &BTreeMap<String, T>) -> BTreeMap<String, T> {
        self.tables.iter().rev().flat_map(|grant| key(grant).clone()).collect()
    }

    /// `None` is any class. Once the file ties one handler to its classes, a handler that it does not mention gets none.
    fn classes(&self, granted: Option<Vec<Pattern>>) -> Option<Vec<Pattern>> {
        let granted = granted.or_else(|| self.get(|grant| &grant.classes));
        let granted =
            granted.or_else(|| self.file.handler.values().any(|grant| grant.classes.is_some()).then(Vec::new));
        granted.map(|granted| granted.iter().map(|class| class.for_handler(self.name)).collect())
    }

    fn allow_classes(&self, key: &str, granted: Option<Vec<Pattern>>, asked: &[Pattern]) -> Result<()> {
        let Some(granted) = self.classes(granted) else { return Ok(()) };
        match asked.iter().find(|class| !granted.iter().any(|granted| granted.covers(class))) {
            Some(class) => self.refuse(format!("the class {class}"), format!("{key} = ['{class}']")),
            None => Ok(()),
        }
    }

    fn allow_serving(&self, asked: &[Pattern]) -> Result<()> {
        self.allow_classes("classes", None, asked)
    }

    fn allow_pushing(&self, asked: &[Pattern]) -> Result<()> {
        self.allow_classes("push_classes", self.get(|grant| &grant.push_classes), asked)
    }

    /// A handler that does not say may push whichever of its own classes it is granted.
    fn push_classes(&self, manifest: &Manifest) -> Result<Vec<Pattern>> {
        if let Some(asked) = &manifest.push_classes {
            return self.allow_pushing(asked).map(|()| asked.clone());
        }
        let granted = |class: &&Pattern| self.allow_pushing(std::slice::from_ref(class)).is_ok();
        Ok(manifest.classes.iter().filter(granted).cloned().collect())
    }

    /// The operator's rate holds beside the handler's own, since their windows may differ.
    fn limits(&self, manifest: &Manifest) -> Result<Limits> {
        let mut limits = manifest.limits();
        if let Some(ceiling) = self.get(|grant| &grant.max_concurrent).map(u32::from) {
            self.within("max_concurrent", *limits.in_all.concurrent.get_or_insert(ceiling), ceiling)?;
        }
        if let Some(ceiling) = self.get(|grant| &grant.max_rate) {
            if let Some(asked) = manifest.rate.filter(|asked| asked.0.is_faster_than(ceiling.0)) {
                self.refuse(format!("rate = {asked} (above {ceiling})"), format!("max_rate = \"{asked}\""))?;
            }
            limits.ceiling = Some(ceiling.0);
        }
        Ok(limits)
    }

    fn network(&self, manifest: &Manifest) -> Result<NetworkRules> {
        let mut granted = self.get(|grant| &grant.allow_hosts).unwrap_or_default();
        granted.extend_from_slice(&self.file.hosts_for_all);
        let asked = manifest.allow_hosts.clone();
        if let Some(host) = asked.iter().find(|host| !granted.iter().any(|granted| granted.covers(host))) {
            self.refuse(format!("the host {host}"), format!("allow_hosts = [\"{host}\"]"))?;
        }
        Ok(NetworkRules { handler: self.name.to_owned(), asked, granted })
    }

    fn locate(&self, path: &Path) -> Place {
        self.file.locate(Path::new(&path.to_string_lossy().replace("{name}", self.name)))
    }

    fn folders(&self) -> Result<Vec<GrantedFolder>> {
        let grant = |Folder { path, at, writable }| {
            let place = self.locate(&path);
            let granted = format!("handler `{}` is granted {}", self.name, place.whole_path().display());
            if place.is_confined {
                place.open().with_context(|| granted.clone())?;
            }
            ensure!(place.whole_path().is_dir(), "{granted}, which is not a folder; make it");
            ensure!(
                !(writable && place.holds_settings()?),
                "{granted} to write in, where it could change what other tools run; \
                 grant a subfolder that is not hidden, or if you trust this jobcell.toml, name it with --config"
            );
            Ok(GrantedFolder { place, at, writable })
        };
        self.get(|grant| &grant.folders).unwrap_or_default().into_iter().map(grant).collect()
    }

    fn secrets(&self) -> Result<BTreeMap<String, String>> {
        let read = |(key, source): (String, super::SecretSource)| {
            let value = source.read(self.file.is_confined(), |path| self.locate(path));
            value
                .with_context(|| format!("handler `{}` is granted the secret `{key}`", self.name))
                .map(|value| (key, value))
        };
        self.merged(|grant| &grant.secrets).into_iter().map(read).collect()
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
            self.allow_pushing(&[class.parse()?])?;
        }
        Ok(policy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::file;

    fn config(grants: &str, asked: &str) -> Result<EffectiveConfig> {
        EffectiveConfig::new(&file::parse(&format!("name = 'acme'\n{asked}"))?, &file::parse(grants)?)
    }

    #[test]
    fn the_most_specific_table_wins_key_by_key() {
        let grants = "[handler.'*']\nmax_memory = '8MiB'\nmax_timeout = '1s'\n[handler.acme]\nmax_timeout = '9s'";
        let effective = config(grants, "classes = ['a*']\n[class.ab]\nmax_attempts = 7").unwrap();
        let policy = effective.policy("ab");
        assert_eq!((policy.memory, policy.timeout.as_secs(), policy.max_attempts), (8 << 20, 9, 7));
        assert_eq!(effective.policy("ac").max_attempts, 3);
    }

    #[test]
    fn a_refusal_gives_the_line_to_add() {
        let refusal = config("", "classes = ['a']\nmemory = '3GiB'").err().unwrap().to_string();
        assert!(refusal.contains(r#"put `max_memory = "3GiB"` under [handler."acme"]"#), "{refusal}");
    }

    #[test]
    fn tenants_are_kept_to_their_own_classes() {
        let grants = "[handler.'*']\nclasses = ['{name}.*']";
        assert!(config(grants, "classes = ['acme.x']\non_failure = 'acme.alert'").is_ok());
        assert!(config(grants, "classes = ['acme*']").is_err());
        assert!(config(grants, "classes = ['acme.x']\non_failure = 'other.x'").is_err());
        assert!(config("[handler.other]\nclasses = ['other.*']", "classes = ['*']").is_err());
    }
}
