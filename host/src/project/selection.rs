//! Which of a project's files are its source, and so go to Redis.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Language;
use super::folder::{Entry, Folder, join};
use crate::archive::Files;
use crate::config::{OperatorFile, SecretSource};

const IGNORE_FILE: &str = ".jobcellignore";
const MAX_SOURCE_BYTES: u64 = 64 << 20;
/// In the form of `.gitignore`.
const NEVER_SOURCE: [&str; 9] = [
    ".*",
    "*~",
    "node_modules",
    "__pycache__",
    "/target",
    "/handler.toml",
    "jobcell.toml",
    "/package-lock.json",
    "/npm-shrinkwrap.json",
];
/// Besides code, all that JavaScript can import.
const JS_DATA: [&str; 2] = ["json", "txt"];

pub fn source_files(folder: &Folder, language: Language, cache: &Path) -> Result<Files> {
    let mut selection = Selection::new(folder, language, cache)?;
    let listing = folder.list("", |path, entry| selection.meet(path, entry));
    let listing = listing.with_context(|| format!("cannot gather the source ({IGNORE_FILE} can leave files out)"))?;
    folder.read_all(listing, MAX_SOURCE_BYTES, &format!("list what the handler does not need in {IGNORE_FILE}"))
}

struct Selection<'a> {
    folder: &'a Folder,
    language: Language,
    /// jobcell's own rules, and then the project's, which can undo them.
    rules: Gitignore,
    /// Of the folders met so far, parents first. They leave out data, where secrets are kept, but not built code.
    git_rules: Vec<Gitignore>,
}

impl<'a> Selection<'a> {
    fn new(folder: &'a Folder, language: Language, cache: &Path) -> Result<Self> {
        let mut lines = Vec::from(NEVER_SOURCE.map(String::from));
        let cache = cache.strip_prefix(folder.path().canonicalize()?).ok().map(Path::to_owned);
        let private = secret_files(folder).into_iter().chain(cache).chain([language.sdk_folder().into()]);
        for path in private {
            let path = path.strip_prefix(".").unwrap_or(&path).to_string_lossy();
            lines.push(format!("/{}", path.replace("{name}", "*")));
        }
        if folder.has(IGNORE_FILE) {
            lines.extend(folder.text(IGNORE_FILE)?.lines().map(String::from));
        }
        let mut selection =
            Self { folder, language, rules: rules("", lines.iter().map(String::as_str))?, git_rules: Vec::new() };
        selection.read_git_rules("")?;
        Ok(selection)
    }

    fn read_git_rules(&mut self, within: &str) -> Result<()> {
        // Git too passes over one that it cannot read.
        if let Ok(text) = self.folder.text(&join(within, ".gitignore")) {
            self.git_rules.push(rules(within, text.lines())?);
        }
        Ok(())
    }

    fn meet(&mut self, path: &str, entry: Entry) -> Result<bool> {
        if !self.is_source(path, entry) {
            return Ok(false);
        }
        if entry != Entry::LinkOut {
            // Such as `.git/config` or `.env`, which whoever wrote the link may not have put there.
            let real = self.folder.real_path(path)?;
            ensure!(
                real == path || self.is_source(&real, entry),
                "{} is a link to {}, which is not part of the source; remove the link",
                self.folder.show(path),
                self.folder.show(&real)
            );
        }
        if entry == Entry::Folder {
            self.read_git_rules(path)?;
        }
        Ok(true)
    }

    fn is_source(&self, path: &str, entry: Entry) -> bool {
        let (whole, is_folder) = (Path::new("/").join(path), entry != Entry::File);
        let extension = whole.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
        match self.rules.matched_path_or_any_parents(&whole, is_folder) {
            Match::Ignore(_) => false,
            Match::Whitelist(_) => true,
            Match::None if entry == Entry::Folder => !self.folder.has(&join(path, "pyvenv.cfg")),
            Match::None if self.language.code_extensions().contains(&extension) => true,
            Match::None => {
                let can_be_read = self.language == Language::Python || is_folder || JS_DATA.contains(&extension);
                let nearest_first = self.git_rules.iter().rev().filter(|rules| whole.starts_with(rules.path()));
                let mut verdicts = nearest_first.map(|rules| rules.matched_path_or_any_parents(&whole, is_folder));
                can_be_read && !verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
            }
        }
    }
}

fn rules<'a>(within: &str, lines: impl Iterator<Item = &'a str>) -> Result<Gitignore> {
    let mut rules = GitignoreBuilder::new(Path::new("/").join(within));
    for line in lines {
        // As in git, a line that is no pattern matches nothing.
        let _ = rules.add_line(None, line);
    }
    Ok(rules.build()?)
}

/// Those that a `jobcell.toml` beside the source names.
fn secret_files(folder: &Folder) -> Vec<std::path::PathBuf> {
    let file = folder.text(OperatorFile::FILE_NAME).and_then(|text| OperatorFile::parse(&text)).unwrap_or_default();
    let secrets = file.handler.into_values().flat_map(|grant| grant.secrets.into_values());
    secrets.filter_map(|secret| if let SecretSource::File(path) = secret { Some(path) } else { None }).collect()
}
