//! Reads `requirements.txt` as pip would, and refuses all that is not a package from the registry.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::project::folder::{Folder, join};

pub const FILE_NAME: &str = "requirements.txt";
const MAX_FILES: usize = 32;
/// pip takes a name with one of these endings for a file.
const ARCHIVES: [&str; 13] =
    [".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz", ".xz", ".txz", ".lz", ".tlz", ".lzma", ".zst"];

#[derive(Default, Serialize)]
pub struct Requirements {
    pub wanted: Vec<String>,
    pub constraints: Vec<String>,
    #[serde(skip)]
    files_read: usize,
}

impl Requirements {
    pub fn read(project: &Folder) -> Result<Self> {
        let mut requirements = Self::default();
        if project.has(FILE_NAME) {
            requirements.add_file(project, FILE_NAME, false)?;
        }
        Ok(requirements)
    }

    fn add_file(&mut self, project: &Folder, path: &str, are_constraints: bool) -> Result<()> {
        self.files_read += 1;
        ensure!(self.files_read <= MAX_FILES, "the requirements include over {MAX_FILES} files, or include themselves");
        let real = project.real_path(path)?;
        // An error would quote its lines.
        ensure!(
            !real.split('/').any(|name| name.starts_with('.')),
            "{} is hidden, so it is not read for requirements; rename it",
            project.show(&real)
        );
        for (number, line) in logical_lines(&project.text(path)?) {
            let added = self.add_line(project, path, &line, are_constraints);
            added.with_context(|| format!("{}, line {number}", project.show(path)))?;
        }
        Ok(())
    }

    fn add_line(&mut self, project: &Folder, path: &str, line: &str, are_constraints: bool) -> Result<()> {
        let value_of = |names: [&str; 2]| {
            names.iter().find_map(|name| line.strip_prefix(name)).map(|value| value.trim_matches(['=', ' ', '"', '\'']))
        };
        let beside = |file: &str| join(&Path::new(path).parent().unwrap_or(Path::new("")).to_string_lossy(), file);
        if let Some(file) = value_of(["--requirement", "-r"]) {
            return self.add_file(project, &beside(file), are_constraints);
        }
        if let Some(file) = value_of(["--constraint", "-c"]) {
            return self.add_file(project, &beside(file), true);
        }
        if line.starts_with("--only-binary") || line == "--prefer-binary" {
            return Ok(());
        }
        if !["--pre", "--require-hashes"].contains(&line) {
            check(line)?;
        }
        if are_constraints { &mut self.constraints } else { &mut self.wanted }.push(line.to_owned());
        Ok(())
    }
}

/// With comments dropped and continuations joined, each with the number of its first line.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let (mut lines, mut continues) = (Vec::<(usize, String)>::new(), false);
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        let line = Vec::from_iter(words).join(" ");
        match lines.last_mut().filter(|_| continues) {
            Some((_, last)) => *last = format!("{last} {}", line.trim_end_matches('\\')).trim().to_owned(),
            None => lines.push((index + 1, line.trim_end_matches('\\').trim().to_owned())),
        }
        continues = line.ends_with('\\');
    }
    lines.retain(|(_, line)| !line.is_empty());
    lines
}

fn check(line: &str) -> Result<()> {
    const COPY_IT: &str = "copy its modules into the handler's folder, or publish it as a wheel";
    ensure!(!line.contains("${"), "variables are not filled in; write the requirement out");
    if line.starts_with("-e") || line.starts_with("--editable") {
        bail!("an editable requirement would run its build on this machine; {COPY_IT}");
    }
    ensure!(
        !line.starts_with('-'),
        "pip's options are not taken from a project; remove the line, and set a registry with `pip config set`"
    );
    let words = Vec::from_iter(line.split_whitespace());
    let (requirement, options) =
        words.split_at(words.iter().position(|word| word.starts_with('-')).unwrap_or(words.len()));
    let is_hash =
        |word: &&str| word.trim_start_matches("--hash").chars().all(|c| c.is_ascii_alphanumeric() || "=:".contains(c));
    ensure!(options.iter().all(is_hash), "the only option that a requirement may have is --hash; remove the others");

    let requirement = requirement.join(" ");
    let package = requirement.split(';').next().unwrap_or_default().trim();
    let name = package.split(['[', ' ']).next().unwrap_or_default().to_lowercase();
    ensure!(
        requirement.chars().all(|c| c.is_ascii() && !c.is_ascii_control()),
        "it has a character that no requirement can; type it again"
    );
    ensure!(
        package.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !requirement.contains(['@', '/', '\\', ':'])
            && !ARCHIVES.iter().any(|ending| name.ends_with(ending) || package.to_lowercase().ends_with(ending)),
        "a requirement cannot be a path, a URL or a git repository, only a package in the registry; {COPY_IT}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_pip_compile_writes_is_read() {
        let text = "# via x\r\nJinja2[i18n]==3.1.6 ; python_version >= '3.8' \\\r\n    --hash=sha256:ab12 \\\n  --hash sha256:cd\n    # via y\nsix # old";
        let lines = logical_lines(text);
        let jinja = "Jinja2[i18n]==3.1.6 ; python_version >= '3.8' --hash=sha256:ab12 --hash sha256:cd";
        assert_eq!(lines, [(2, jinja.to_owned()), (6, "six".to_owned())]);
        assert!(lines.iter().all(|(_, line)| check(line).is_ok()));
    }

    #[test]
    fn nothing_but_a_name_in_the_registry_passes() {
        for line in [
            ".",
            "..",
            "./package",
            "~",
            "a/b",
            "x.whl",
            "X.TAR.GZ[extra]",
            "a b.zip",
            "x @ file:///tmp",
            "git+https://example.com/x",
            "file:x",
            "-e x",
            "-i x",
            "--find-links=x",
            "x --config-settings a=b",
            "x --hash=a --global-option=b",
            "x==${TOKEN}",
            "x\u{1c}-e y",
        ] {
            assert!(check(line).is_err(), "{line}");
        }
    }
}
