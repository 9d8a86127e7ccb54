//! Writes a new project from the templates that the binary carries.

use std::fs;
use std::path::{self, Path};

use anyhow::{Context, Result, bail};

use super::Language;
use super::kit::WIT;
use crate::config::check_handler_name;

/// Makes a project in `dir`, which must be new or empty. The handler takes the folder's name.
pub fn create(dir: &Path, language: Language) -> Result<()> {
    let name = folder_name(dir)?;
    check_handler_name(&name)?;
    let is_empty = || fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_none());
    if dir.exists() && !is_empty() {
        bail!("{} already exists and is not an empty folder; choose another name", dir.display());
    }

    let kit = language.kit();
    let package = package_name(&name, kit.sdk_dir);
    for (path, text) in kit.project {
        let text = text.replace("{{name}}", &name);
        write(&dir.join(real_name(path)), &text.replace("{{package}}", &package))?;
    }
    let sdk_dir = dir.join(kit.sdk_dir);
    for (folder, files) in [(sdk_dir.join("wit"), WIT), (sdk_dir, kit.sdk)] {
        for (path, text) in files {
            write(&folder.join(real_name(path)), text)?;
        }
    }
    Ok(())
}

/// Some templates go by another name, so that the tools of this repository pass them over.
fn real_name(template: &str) -> &str {
    if template == "gitignore" { ".gitignore" } else { template.trim_end_matches(".in") }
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

/// The handler's name, bent where a package manager would refuse it or warn.
fn package_name(handler: &str, sdk: &str) -> String {
    let name = handler.to_lowercase().replace('.', "-");
    if name.starts_with(char::is_alphabetic) && name != sdk { name } else { format!("handler-{name}") }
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
    use clap::ValueEnum;

    #[test]
    fn the_folder_names_the_handler_and_its_class() -> Result<()> {
        for &language in Language::value_variants() {
            let root = tempfile::tempdir()?;
            let dir = root.path().join("jobs/mailer");
            create(&dir, language)?;

            let manifest: toml::Table = fs::read_to_string(dir.join("handler.toml"))?.parse()?;
            assert_eq!(manifest["name"], "mailer".into());
            assert_eq!(manifest["classes"], vec!["mailer"].into());
            assert_eq!(Language::of(&dir)?, language);
            for (path, _) in language.kit().project {
                assert!(!fs::read_to_string(dir.join(real_name(path)))?.contains("{{"));
            }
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
    fn package_names_suit_cargo() {
        assert_eq!(package_name("mailer", "jobcell-guest"), "mailer");
        assert_eq!(package_name("2FA.sms", "jobcell-guest"), "handler-2fa-sms");
        assert_eq!(package_name("jobcell-guest", "jobcell-guest"), "handler-jobcell-guest");
    }
}
