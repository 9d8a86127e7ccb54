//! The languages of handlers, and how a folder or a file shows which it is in.

use std::fmt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::folder::Folder;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
    #[value(alias = "typescript")]
    Ts,
}

/// What runs a script.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    Python,
    Js,
}

impl Language {
    /// Rust needs none.
    pub(super) fn runtime(self) -> Option<Runtime> {
        match self {
            Self::Rust => None,
            Self::Python => Some(Runtime::Python),
            Self::Js | Self::Ts => Some(Runtime::Js),
        }
    }

    /// The file by which a project's folder is known.
    pub(super) fn marker(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "handler.py",
            Self::Js | Self::Ts => "package.json",
        }
    }

    /// The SDK is unpublished, so each project gets a copy in this folder.
    pub(super) fn sdk_folder(self) -> &'static str {
        if self == Self::Python { "jobcell" } else { "jobcell-guest" }
    }

    /// `given` is what the user says that it is in.
    pub(super) fn chosen(folder: &Folder, given: Option<Self>) -> Result<Self> {
        let Some(language) = given else { return Self::of_folder(folder) };
        ensure!(folder.has(language.marker()), "there is no {} in {folder}; check --lang", language.marker());
        Ok(language)
    }

    /// Looks in `folder` alone. Left to themselves, build tools look in the parent folders and build what they find.
    pub(super) fn of_folder(folder: &Folder) -> Result<Self> {
        let has = |language: &Self| folder.has(language.marker());
        let has_main = || folder.json("package.json").is_ok_and(|package| package.get("main").is_some());
        let script = [Self::Python, Self::Js].into_iter().find(has);
        match (has(&Self::Rust), script) {
            // Building Rust runs its code, which a folder that was taken for a script's must not bring about.
            (true, Some(script)) if script == Self::Python || has_main() => bail!(
                "{folder} has both Cargo.toml and {}; say which to build with --lang, and choose rust only if you trust it",
                script.marker()
            ),
            (true, _) => Ok(Self::Rust),
            (false, Some(script)) => Ok(script),
            (false, None) => bail!(
                "there is no Cargo.toml or handler.py or package.json in {folder}; \
                 give a handler project's folder, or make one with `jobcell new NAME`"
            ),
        }
    }

    pub fn of_script(file: &Path) -> Option<Self> {
        let extension = file.extension()?.to_str()?;
        [Self::Python, Self::Js].into_iter().find(|language| language.code_extensions().contains(&extension))
    }

    pub(super) fn code_extensions(self) -> &'static [&'static str] {
        match self {
            Self::Rust => &["rs"],
            Self::Python => &["py"],
            Self::Js | Self::Ts => &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"],
        }
    }
}

impl Runtime {
    /// That of its folders in `templates`.
    pub fn folder_name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Js => "js",
        }
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Python => "Python",
            Self::Js => "JavaScript",
        })
    }
}
