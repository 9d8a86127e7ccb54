//! A handler's project: making one, and building it into a component. Each language has one file, with its kit.

mod dev_server;
mod js;
mod kit;
mod new;
mod python;
mod rust;
mod source;
mod watch;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;

pub use dev_server::DevServer;
use kit::Kit;
pub use new::create;
pub use source::Source;
pub use watch::Saves;

/// A language that a project can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
}

impl Language {
    fn kit(self) -> &'static Kit {
        match self {
            Self::Rust => &rust::KIT,
            Self::Python => &python::KIT,
            Self::Js => &js::KIT,
        }
    }

    /// Looks in `dir` alone. Left to themselves, build tools look in the parent folders and build what they find.
    fn of(dir: &Path) -> Result<Self> {
        let all = Self::value_variants();
        all.iter().copied().find(|language| dir.join(language.kit().marker).is_file()).with_context(|| {
            let markers: Vec<_> = all.iter().map(|language| language.kit().marker).collect();
            format!(
                "there is no {} in {}; give a handler project's folder, or make one with `jobcell new NAME`",
                markers.join(" or "),
                dir.display()
            )
        })
    }
}

/// Builds the project in `dir` for release, and gives the component's path. The tools' output goes to stderr.
pub fn build(dir: &Path) -> Result<PathBuf> {
    (Language::of(dir)?.kit().build)(dir)
}
