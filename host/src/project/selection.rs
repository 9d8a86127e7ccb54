//! Which of a project's files are its source, and so go to Redis.

use std::path::{Path, PathBuf};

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
const NEVER_SOURCE: [&str; 8] = [
    ".*",
    "*~",
    "node_modules",
    "__pycache__",
    "/handler.toml",
    "jobcell.toml",
    "/package-lock.json",
    "/npm-shrinkwrap.json",
];
/// Files that mark a virtual environment, and the output of Cargo and other tools.
const NOT_SOURCE_MARKS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];
const MAX_RULE_BYTES: usize = 256 << 10;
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
    top: PathBuf,
    language: Language,
    /// jobcell's own rules, and then the project's, which can undo them.
    rules: Gitignore,
    /// The weakest first. They leave out data, where secrets are kept, but not built code.
    git_rules: Vec<Gitignore>,
    rule_bytes: usize,
}

impl<'a> Selection<'a> {
    fn new(folder: &'a Folder, language: Language, cache: &Path) -> Result<Self> {
        let top = folder.path().canonicalize()?;
        let mut lines = NEVER_SOURCE.join("\n");
        let cache = cache.strip_prefix(&top).ok().map(Path::to_owned);
        for path in secret_files(folder).into_iter().chain(cache).chain([language.sdk_folder().into()]) {
            let path = path.strip_prefix(".").unwrap_or(&path).to_string_lossy();
            lines += &format!("\n/{}", path.replace("{name}", "*"));
        }
        if folder.has(IGNORE_FILE) {
            lines += &format!("\n{}", folder.text(IGNORE_FILE)?);
        }
        let git_rules = outer_git_rules(&top);
        let mut selection = Self { folder, top, language, rules: Gitignore::empty(), git_rules, rule_bytes: 0 };
        selection.rules = selection.compile(IGNORE_FILE, &lines)?;
        selection.read_git_rules("")?;
        Ok(selection)
    }

    fn compile(&mut self, file: &str, text: &str) -> Result<Gitignore> {
        let too_many =
            || format!("with {}, there are too many rules for ignoring files; use fewer", self.folder.show(file));
        self.rule_bytes += text.len();
        ensure!(self.rule_bytes <= MAX_RULE_BYTES, too_many());
        let mut rules = GitignoreBuilder::new(self.top.join(file).parent().unwrap_or(&self.top));
        for line in text.split(['\n', '\r']) {
            // As in git, a line that is no pattern matches nothing.
            let _ = rules.add_line(None, line);
        }
        rules.build().ok().with_context(too_many)
    }

    fn read_git_rules(&mut self, within: &str) -> Result<()> {
        let file = join(within, ".gitignore");
        // Git too passes over one that it cannot read.
        if let Ok(text) = self.folder.text(&file) {
            let rules = self.compile(&file, &text)?;
            self.git_rules.push(rules);
        }
        Ok(())
    }

    fn meet(&mut self, path: &str, entry: Entry) -> Result<bool> {
        if !self.is_source(path, entry) {
            return Ok(false);
        }
        if entry != Entry::LinkOut {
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
        let (whole, is_folder) = (self.top.join(path), entry != Entry::File);
        let extension = whole.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
        match self.rules.matched_path_or_any_parents(&whole, is_folder) {
            Match::Ignore(_) => false,
            Match::Whitelist(_) => true,
            Match::None if entry == Entry::Folder => {
                !NOT_SOURCE_MARKS.iter().any(|mark| self.folder.has(&join(path, mark)))
            }
            Match::None if self.language.code_extensions().contains(&extension) => true,
            Match::None => {
                let can_be_read = self.language == Language::Python || is_folder || JS_DATA.contains(&extension);
                // Nothing brings back a file whose folder git ignores.
                let mut within = whole.ancestors().take_while(|step| *step != self.top);
                can_be_read && !within.any(|step| self.git_ignores(step, is_folder || step != whole))
            }
        }
    }

    fn git_ignores(&self, path: &Path, is_folder: bool) -> bool {
        let nearest_first = self.git_rules.iter().rev().filter(|rules| path.starts_with(rules.path()));
        let mut verdicts = nearest_first.map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// Those of the user, of the repository that `top` is in, and of its folders above `top`.
fn outer_git_rules(top: &Path) -> Vec<Gitignore> {
    let Some(repository) = top.ancestors().find(|folder| folder.join(".git").exists()) else { return Vec::new() };
    let above = Vec::from_iter(top.ancestors().skip(1).take_while(|folder| folder.starts_with(repository)));
    let files = above.into_iter().rev().map(|folder| (folder, folder.join(".gitignore")));
    let excludes =
        ignore::gitignore::gitconfig_excludes_path().into_iter().chain([repository.join(".git/info/exclude")]);
    let read = |(folder, file): (&Path, PathBuf)| {
        file.metadata().ok().filter(|about| about.is_file() && about.len() <= MAX_RULE_BYTES as u64)?;
        let mut rules = GitignoreBuilder::new(folder);
        rules.add(file);
        rules.build().ok()
    };
    excludes.map(|file| (repository, file)).chain(files).filter_map(read).collect()
}

/// Those that a `jobcell.toml` beside the source names.
fn secret_files(folder: &Folder) -> Vec<PathBuf> {
    let file = folder.text(OperatorFile::FILE_NAME).and_then(|text| OperatorFile::parse(&text)).unwrap_or_default();
    let secrets = file.handler.into_values().flat_map(|grant| grant.secrets.into_values());
    secrets.filter_map(|secret| if let SecretSource::File(path) = secret { Some(path) } else { None }).collect()
}
