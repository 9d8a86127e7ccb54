//! A script's packages, as one archive that every version and handler with the same ones shares.
//!
//! An installer never sees the project. It gets a checked list of names and versions, in a scratch folder.

mod confine;
mod installer;
mod node_modules;
mod npm;
mod pip;
mod requirements;

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;

use super::folder::{Folder, Listing};
use super::language::Runtime;
use super::templates;
use crate::archive::{self, Files};
use crate::cache::Cache;
use crate::config::Digest;

const MAX_BYTES: u64 = 512 << 20;

/// `None` if it has none.
pub fn of_project(project: &Folder, runtime: Runtime, cache: &Cache) -> Result<Option<Bytes>> {
    match runtime {
        Runtime::Python => pip::packages(project, cache),
        Runtime::Js => npm::packages(project, cache),
    }
}

/// Calls `gather` only if the cache has no packages for these `inputs`.
fn cached(cache: &Cache, inputs: &impl serde::Serialize, gather: impl FnOnce() -> Result<Files>) -> Result<Bytes> {
    let name = format!("{}.packages", Digest::of_inputs(&(inputs, env!("CARGO_PKG_VERSION"))));
    let file =
        cache.get(&name).or_else(|_| cache.put(&name, &archive::pack(&templates::under("packages", gather()?))?))?;
    Ok(archive::map(&file)?)
}

/// Changes when the machine's settings for an installer do. Asking the installer would double the time of an edit.
fn settings_stamp(variable_prefix: &str, usual_files: &[&str]) -> Digest {
    let is_setting = |name: &str| name.to_lowercase().starts_with(variable_prefix);
    let variables = BTreeMap::from_iter(installer::variables().filter(|(name, _)| is_setting(name)));
    let named = variables
        .iter()
        .filter(|(name, _)| ["config_file", "config"].iter().any(|end| name.to_lowercase().ends_with(end)));
    let home = dirs::home_dir().unwrap_or_default();
    let files = named.map(|(_, path)| path.as_str()).chain(usual_files.iter().copied());
    let texts =
        Vec::from_iter(files.map(|path| std::fs::read_to_string(home.join(path.trim_start_matches("~/"))).ok()));
    Digest::of_inputs(&(&variables, texts))
}

fn read(folder: &Folder, listing: Listing) -> Result<Files> {
    let mut files = folder.read_all(listing, MAX_BYTES, "use fewer or smaller packages")?;
    files.retain(|_, contents| !contents.starts_with(b"\x7fELF"));
    Ok(files)
}
