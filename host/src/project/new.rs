//! Writes a new project from the templates that the binary carries.

use std::fs;
use std::path::{self, Path};

use anyhow::{Context, Result, bail};

use super::Language;
use crate::config::check_handler_name;

/// Each file's path in the project, and its text.
type Files = &'static [(&'static str, &'static str)];

macro_rules! template {
    ($path:literal) => {
        include_str!(concat!("../../templates/", $path))
    };
}

// Manifests end in `.in` because `cargo package` leaves out any folder with a `Cargo.toml`.
const RUST: Files = &[
    (".gitignore", template!("rust/gitignore")),
    ("Cargo.toml", template!("rust/Cargo.toml.in")),
    ("handler.toml", template!("rust/handler.toml")),
    ("src/lib.rs", template!("rust/src/lib.rs")),
];

// The SDK is unpublished, so each project gets a copy. `rust/sdk` is made of links to the real one.
const RUST_SDK_DIR: &str = "jobcell-guest";
const RUST_SDK: Files = &[
    ("Cargo.toml", template!("rust/sdk/Cargo.toml.in")),
    ("src/bindings.rs", template!("rust/sdk/src/bindings.rs")),
    ("src/failure.rs", template!("rust/sdk/src/failure.rs")),
    ("src/handler.rs", template!("rust/sdk/src/handler.rs")),
    ("src/job.rs", template!("rust/sdk/src/job.rs")),
    ("src/lib.rs", template!("rust/sdk/src/lib.rs")),
    ("src/router.rs", template!("rust/sdk/src/router.rs")),
    ("wit/job.wit", template!("rust/sdk/wit/job.wit")),
];

/// Makes a project in `dir`, which must be new or empty. The handler takes the folder's name.
pub fn create(dir: &Path, language: Language) -> Result<()> {
    let name = folder_name(dir)?;
    check_handler_name(&name)?;
    let is_empty = || fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_none());
    if dir.exists() && !is_empty() {
        bail!("{} already exists and is not an empty folder; choose another name", dir.display());
    }

    let (project, sdk_dir, sdk) = match language {
        Language::Rust => (RUST, RUST_SDK_DIR, RUST_SDK),
    };
    let package = package_name(&name);
    for (path, text) in project {
        let text = text.replace("{{name}}", &name);
        write(&dir.join(path), &text.replace("{{package}}", &package))?;
    }
    for (path, text) in sdk {
        write(&dir.join(sdk_dir).join(path), text)?;
    }
    Ok(())
}

fn folder_name(dir: &Path) -> Result<String> {
    // Made absolute so that `.` has a name.
    let absolute = path::absolute(dir).unwrap_or_default();
    let name = absolute.file_name().with_context(|| {
        let dir = dir.display();
        format!("`{dir}` does not end in a name for the handler; try `jobcell new mailer`")
    })?;
    Ok(name.to_string_lossy().into_owned())
}

/// The handler's name, bent where Cargo would refuse it or warn.
fn package_name(handler: &str) -> String {
    let name = handler.to_lowercase().replace('.', "-");
    if name.starts_with(char::is_alphabetic) && name != RUST_SDK_DIR { name } else { format!("handler-{name}") }
}

fn write(path: &Path, text: &str) -> Result<()> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_names_the_handler_and_its_class() -> Result<()> {
        let root = tempfile::tempdir()?;
        let dir = root.path().join("jobs/mailer");
        create(&dir, Language::Rust)?;

        let manifest: toml::Table = fs::read_to_string(dir.join("handler.toml"))?.parse()?;
        assert_eq!(manifest["name"], "mailer".into());
        assert_eq!(manifest["classes"], vec!["mailer"].into());
        for (path, _) in RUST {
            assert!(!fs::read_to_string(dir.join(path))?.contains("{{"));
        }
        Ok(())
    }

    #[test]
    fn a_refusal_changes_nothing() -> Result<()> {
        let root = tempfile::tempdir()?;
        let taken = root.path().join("taken");
        write(&taken.join("notes.txt"), "mine")?;

        assert!(create(&taken, Language::Rust).is_err());
        assert!(create(&root.path().join("not a name"), Language::Rust).is_err());
        assert_eq!(fs::read_dir(&taken)?.count(), 1);
        assert_eq!(fs::read_dir(&root)?.count(), 1);
        Ok(())
    }

    #[test]
    fn every_file_of_the_sdk_is_embedded() -> Result<()> {
        let sdk = Path::new(env!("CARGO_MANIFEST_DIR")).join("templates/rust/sdk");
        for folder in ["src", "wit"] {
            for entry in fs::read_dir(sdk.join(folder))? {
                let file = Path::new(folder).join(entry?.file_name());
                let embedded = |(path, _): &(&str, _)| Path::new(path).starts_with(&file);
                assert!(RUST_SDK.iter().any(embedded), "add {file:?} to RUST_SDK");
            }
        }
        Ok(())
    }

    #[test]
    fn package_names_suit_cargo() {
        assert_eq!(package_name("mailer"), "mailer");
        assert_eq!(package_name("2FA.sms"), "handler-2fa-sms");
        assert_eq!(package_name("jobcell-guest"), "handler-jobcell-guest");
    }
}
