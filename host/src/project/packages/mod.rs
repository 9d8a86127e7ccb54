//! A script's packages, as one archive that every version and handler with the same ones shares.
//!
//! An installer never sees the project. It gets a checked list of names and versions, in a scratch folder.

mod confine;
mod installer;
mod node_modules;
mod npm;
mod pip;
mod requirements;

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

fn read(folder: &Folder, listing: Listing) -> Result<Files> {
    let mut files = folder.read_all(listing, MAX_BYTES, "use fewer or smaller packages")?;
    files.retain(|_, contents| !contents.starts_with(b"\x7fELF"));
    Ok(files)
}
