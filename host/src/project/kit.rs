//! What jobcell carries for each language.

use std::path::{Path, PathBuf};

use anyhow::Result;

/// Each file's path, and its text.
pub type Files = &'static [(&'static str, &'static str)];

pub struct Kit {
    /// The file by which a project's folder is known to be in this language.
    pub marker: &'static str,
    /// A new project, with `{{name}}` and `{{package}}` to fill in. `gitignore` gains a dot, and `.in` is dropped.
    pub project: Files,
    /// The SDK is unpublished, so each project gets a copy in this folder, with [`WIT`] in its `wit`.
    pub sdk_dir: &'static str,
    pub sdk: Files,
    /// Builds the project in a folder, and gives the component's path. The tools' output goes to stderr.
    pub build: fn(&Path) -> Result<PathBuf>,
}

/// Embeds [`Files`] from a folder of `templates`, where each `sdk` is made of links to the real one.
macro_rules! templates {
    ($folder:literal: $($path:literal),+ $(,)?) => {
        &[$(($path, include_str!(concat!("../../templates/", $folder, "/", $path)))),+]
    };
}
pub(super) use templates;

pub const WIT: Files = templates!("../wit":
    "context.wit",
    "job.wit",
    "deps/cli.wit",
    "deps/clocks.wit",
    "deps/config.wit",
    "deps/filesystem.wit",
    "deps/http.wit",
    "deps/io.wit",
    "deps/keyvalue.wit",
    "deps/random.wit",
    "deps/sockets.wit",
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::Language;
    use clap::ValueEnum;

    fn assert_embedded(root: &Path, folder: &Path, files: Files) -> Result<()> {
        for entry in root.join(folder).read_dir()? {
            let name = entry?.file_name();
            let path = folder.join(&name);
            if ["README.md", "__pycache__", "wit"].iter().any(|other| name == *other) {
                continue;
            }
            if root.join(&path).is_dir() {
                assert_embedded(root, &path, files)?;
            } else {
                assert!(files.iter().any(|(file, _)| path == Path::new(file)), "{path:?} of {root:?} is not listed");
            }
        }
        Ok(())
    }

    #[test]
    fn every_file_of_every_sdk_is_embedded() -> Result<()> {
        let host = Path::new(env!("CARGO_MANIFEST_DIR"));
        for language in Language::value_variants() {
            let sdk = host.join(format!("templates/{language:?}/sdk").to_lowercase());
            assert_embedded(&sdk, Path::new(""), language.kit().sdk)?;
        }
        assert_embedded(&host.join("wit"), Path::new(""), WIT)
    }
}
