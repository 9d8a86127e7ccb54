//! Writes a new project, or a new copy of its SDK, from the templates that the binary carries.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::folder::Folder;
use super::{Language, templates};
use crate::archive::Files;
use crate::config::check_handler_name;

/// Makes a project in `dir`, which must be new or empty. The handler takes the folder's name.
pub fn create(dir: &Path, language: Language) -> Result<()> {
    let name = folder_name(dir)?;
    check_handler_name(&name)?;
    let is_empty = || fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_none());
    if dir.exists() && !is_empty() {
        bail!("{} already exists and is not an empty folder; choose another name", dir.display());
    }

    let package = package_name(&name, language.sdk_folder());
    let mut files = templates::files(&format!("{language:?}").to_lowercase());
    for text in files.values_mut() {
        *text = String::from_utf8_lossy(text).replace("{{name}}", &name).replace("{{package}}", &package).into();
    }
    templates::write(dir, &files)?;
    templates::write(&dir.join(language.sdk_folder()), &sdk(language))
}

/// Replaces the project's copy of the SDK with this jobcell's, and gives its folder.
pub fn update_sdk(dir: &Path, language: Option<Language>) -> Result<PathBuf> {
    let language = Language::chosen(&Folder::open(dir)?, language)?;
    let copy = dir.join(language.sdk_folder());
    ensure!(!copy.is_symlink(), "{} is a link, so it is not this project's own copy; remove it first", copy.display());
    let new = tempfile::tempdir_in(dir).with_context(|| format!("cannot write in {}", dir.display()))?;
    templates::write(&new.path().join("new"), &sdk(language))?;
    if copy.exists() {
        fs::rename(&copy, new.path().join("old"))?;
    }
    fs::rename(new.path().join("new"), &copy)?;
    Ok(copy)
}

fn sdk(language: Language) -> Files {
    match language.runtime() {
        Some(runtime) => templates::files(&format!("sdk/{}", runtime.folder_name())),
        None => templates::files("sdk/rust").into_iter().chain(templates::wit()).collect(),
    }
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
            let folder = Folder::open(&dir)?;
            assert_eq!(Language::of_folder(&folder)?.runtime(), language.runtime());
            for (path, text) in folder.read_all(folder.list("", |_, _| Ok(true))?, u64::MAX, "")? {
                assert!(!String::from_utf8_lossy(&text).contains("{{name}}"), "{path}");
            }
        }
        Ok(())
    }

    #[test]
    fn a_refusal_changes_nothing() -> Result<()> {
        let root = tempfile::tempdir()?;
        let taken = root.path().join("taken");
        templates::write(&taken, &[("notes.txt".into(), "mine".into())].into())?;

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
