//! What the registry keeps about one handler.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::StoredManifest;
use crate::config::{Blob, Digest, Manifest};
use crate::job::UnknownFields;

const VERSIONS_KEPT: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    #[serde(rename = "version")]
    pub number: u32,
    pub digest: Digest,
    pub size: u64,
    pub deployed_at: Timestamp,
    pub manifest: StoredManifest,
    /// The version that was current when this one was deployed, where a rollback leads.
    pub replaced: Option<u32>,
    #[serde(flatten)]
    unknown: UnknownFields,
}

impl Version {
    /// [`Record::add`] numbers it.
    pub fn new(Blob { digest, size }: Blob, manifest: Manifest, deployed_at: Timestamp) -> Self {
        let (number, replaced, unknown) = Default::default();
        Self { number, digest, size, deployed_at, manifest: manifest.into(), replaced, unknown }
    }

    /// Its component, or its script's source.
    pub fn blob(&self) -> Blob {
        Blob { digest: self.digest.clone(), size: self.size }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub current: u32,
    /// Oldest first. The current one is always among them.
    pub versions: Vec<Version>,
    /// Of handlers that list the same class, the one with the highest serves it. `--take-over` raises it.
    pub precedence: u64,
    pub paused: bool,
    pub canary: Option<CanaryShare>,
    /// The last canary, if workers withdrew it and nothing has been deployed since.
    pub withdrawn: Option<Withdrawn>,
    /// In Unix milliseconds. It tells this handler from an earlier one of the same name.
    pub created_at: i64,
    #[serde(flatten)]
    unknown: UnknownFields,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CanaryShare {
    pub version: u32,
    pub percent: u8,
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Withdrawn {
    pub version: u32,
    pub reason: String,
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl Record {
    pub(super) fn parse(json: &str) -> Result<Self> {
        let record: Self = serde_json::from_str(json)?;
        ensure!(record.version(record.current).is_some(), "its current version is missing");
        Ok(record)
    }

    pub fn version(&self, number: u32) -> Option<&Version> {
        self.versions.iter().find(|version| version.number == number)
    }

    pub fn current(&self) -> &Version {
        self.version(self.current).expect("the current version is kept")
    }

    pub fn canary_number(&self) -> Option<u32> {
        self.canary.as_ref().map(|canary| canary.version)
    }

    pub fn canary_version(&self) -> Option<(&Version, u8)> {
        self.canary.as_ref().and_then(|canary| Some((self.version(canary.version)?, canary.percent)))
    }

    /// In words.
    pub fn state(&self) -> String {
        let running = if self.paused { "paused" } else { "active" };
        match (&self.canary, &self.withdrawn) {
            (Some(canary), _) => format!("{running}, with version {} as a {}% canary", canary.version, canary.percent),
            (_, Some(gone)) => format!("{running}; canary version {} was withdrawn: {}", gone.version, gone.reason),
            _ => running.to_owned(),
        }
    }

    /// Makes a kept version the only one that runs.
    pub fn switch_to(&mut self, number: u32) {
        (self.current, self.canary, self.withdrawn) = (number, None, None);
    }

    /// Numbers `version`, keeps it, and drops the oldest one that neither runs nor would after a rollback.
    pub fn add(&mut self, mut version: Version) -> u32 {
        let number = self.versions.last().map_or(1, |last| last.number + 1);
        if self.versions.is_empty() {
            self.created_at = version.deployed_at.as_millisecond();
        }
        version.number = number;
        version.replaced = self.version(self.current).map(|current| current.number);
        self.versions.push(version);
        if self.versions.len() > VERSIONS_KEPT {
            self.versions.remove(usize::from(self.versions[0].number == self.current));
        }
        number
    }

    /// Where a rollback leads.
    pub fn previous(&self) -> Option<&Version> {
        let replaced = self.current().replaced?;
        self.versions.iter().rfind(|version| version.number <= replaced)
    }
}
