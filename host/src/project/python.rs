//! Handlers in Python, built by componentize-py.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::kit::{Kit, templates};
use super::watch::is_source;
use crate::config::{Manifest, OperatorFile};

const COMPONENTIZE_PY: &str = "componentize-py==0.25.1";
const FOLDER: &str = ".jobcell/python";
const REQUIREMENTS: &str = "requirements.txt";
/// In the packages' folder, the modules whose native code was taken out.
const NATIVE_LIST: &str = ".native";

pub const KIT: Kit = Kit {
    marker: "handler.py",
    project: templates!("python": "gitignore", "handler.py", "handler.toml", "requirements.txt", "test_handler.py"),
    sdk_dir: "jobcell",
    sdk: templates!("python/sdk":
        "__init__.py",
        "_context.py",
        "_failures.py",
        "_guest/__init__.py",
        "_guest/main.py",
        "_guest/no_ssl.py",
        "_guest/sources.py",
        "_guest/transport.py",
        "_guest/worker.py",
        "_host.py",
        "_jobs.py",
        "_params.py",
        "_router.py",
        "http.py",
        "kv.py",
        "py.typed",
        "testing.py",
    ),
    build,
};

/// Each file's contents, by its path in the project.
type Sources = BTreeMap<PathBuf, Vec<u8>>;

fn build(dir: &Path) -> Result<PathBuf> {
    let project = dir.canonicalize()?;
    let folder = project.join(FOLDER);
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    // `dev` may be building too.
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;

    let sources = read_sources(&project)?;
    let requirements = sources.get(Path::new(REQUIREMENTS));
    let [tools, packages, output] = ["tools", "packages", "output"].map(|name| folder.join(name));
    // No two builds give the same bytes, so a needless one would have every worker compile again.
    refresh(&output, (COMPONENTIZE_PY, &sources), || {
        // A virtual environment breaks when it is moved, so its path is an input.
        refresh(&tools, (COMPONENTIZE_PY, &tools), || install_tools(&tools))?;
        refresh(&packages, requirements, || install_packages(&project, &tools, &packages))?;
        componentize(&sources, &tools, &packages, &output)
    })?;
    Ok(output.join("handler.wasm"))
}

/// Has `fill` make `folder` anew, unless it was last filled from the same inputs.
fn refresh(folder: &Path, inputs: impl Hash, fill: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    let (stamp, hash) = (folder.join(".inputs"), hasher.finish().to_string());
    if fs::read_to_string(&stamp).is_ok_and(|last| last == hash) {
        return Ok(());
    }
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot clear {}", folder.display()))?;
    }
    fs::create_dir(folder)?;
    fill()?;
    Ok(fs::write(stamp, hash)?)
}

/// Makes a virtual environment with componentize-py in it.
fn install_tools(tools: &Path) -> Result<()> {
    let made = match Command::new("python3").args(["-m", "venv"]).arg(tools).stdout(io::stderr()).status() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("python3 is not on PATH; install Python 3.10 or later")
        }
        status => status.context("cannot run python3")?,
    };
    ensure!(made.success(), "python3 cannot make a virtual environment; on Debian and Ubuntu, install python3-venv");
    eprintln!("installing {COMPONENTIZE_PY} in {FOLDER}");
    let installed = pip_install(tools).args(["--only-binary", ":all:", COMPONENTIZE_PY]).status()?;
    ensure!(installed.success(), "cannot install {COMPONENTIZE_PY}; pip's errors are above");
    Ok(())
}

fn pip_install(tools: &Path) -> Command {
    let mut pip = Command::new(tools.join("bin/python"));
    pip.args(["-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input"]);
    pip.stdout(io::stderr());
    pip
}

/// Native code is taken out rather than refused, since many packages fall back on Python without it.
fn install_packages(project: &Path, tools: &Path, packages: &Path) -> Result<()> {
    let requirements = fs::read_to_string(project.join(REQUIREMENTS)).unwrap_or_default();
    if requirements.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#')) {
        eprintln!("installing {REQUIREMENTS} in {FOLDER}");
        let mut pip = pip_install(tools);
        pip.current_dir(project).args(["--no-compile", "--requirement", REQUIREMENTS, "--target"]).arg(packages);
        let installed = pip.status().with_context(|| format!("cannot run pip; delete {FOLDER} and build again"))?;
        ensure!(installed.success(), "cannot install {REQUIREMENTS}; pip's errors are above");
    }
    let mut native = BTreeSet::new();
    for file in files_in(packages, &|_| true)? {
        if file.extension().is_some_and(|extension| extension == "so") {
            fs::remove_file(&file)?;
            let path = file.strip_prefix(packages)?.to_string_lossy();
            native.extend(path.split(['/', '.']).next().map(|module| format!("{module}\n")));
        }
    }
    Ok(fs::write(packages.join(NATIVE_LIST), String::from_iter(native))?)
}

/// Works on a copy of the project, since componentize-py writes to what it is given and follows no link out of it.
fn componentize(sources: &Sources, tools: &Path, packages: &Path, output: &Path) -> Result<()> {
    let copy = tempfile::tempdir_in(output)?;
    for (path, contents) in sources {
        let path = copy.path().join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, contents))?;
    }
    let mut command = Command::new(tools.join("bin/componentize-py"));
    // It adds the packages of the active environment, which must not be the user's.
    command.current_dir(copy.path()).env("VIRTUAL_ENV", tools).env("RUST_BACKTRACE", "0").env_remove("PYTHONPATH");
    command.args(["--quiet", "--wit-path", "jobcell/wit", "--world", "http-handler"]);
    command.args(["componentize", "jobcell._guest.main", "--python-path", ".", "--python-path"]).arg(packages);
    let ended = command.arg("--output").arg(output.join("handler.wasm")).output();
    let ended = ended.with_context(|| format!("cannot run componentize-py; delete {FOLDER} and build again"))?;
    if ended.status.success() {
        return Ok(());
    }
    let errors = String::from_utf8_lossy(&ended.stderr);
    eprintln!("{}", handlers_part(&errors));
    match native_culprit(&errors, &fs::read_to_string(packages.join(NATIVE_LIST))?) {
        Some(module) => {
            bail!("`{module}` needs native code, which cannot run in a component; use a pure-Python package")
        }
        None => bail!("cannot build the handler; Python's errors are above"),
    }
}

/// The handler's own traceback, without componentize-py's around it or the folders that it mounts.
fn handlers_part(errors: &str) -> String {
    let errors = errors.split_once("\nAssertionError: ").map_or(errors, |(_, inner)| inner);
    let errors = errors.rsplit_once("\nCaused by:").map_or(errors, |(inner, _)| inner);
    errors.trim().replace("File \"/0/", "File \"").replace("File \"/1/", "File \"")
}

/// Which of the modules in `native` a failed import was in, or was of.
fn native_culprit<'a>(errors: &str, native: &'a str) -> Option<&'a str> {
    let (_, last_frame) = errors.rsplit_once("File \"")?;
    let is_import = ["ImportError", "ModuleNotFoundError"].iter().any(|error| last_frame.contains(error));
    let is_named = |module: &&str| {
        last_frame.starts_with(&format!("/1/{module}/")) || last_frame.contains(&format!("named '{module}'"))
    };
    native.lines().find(is_named).filter(|_| is_import)
}

/// All that the handler may read as it is imported, so data files too.
fn read_sources(project: &Path) -> Result<Sources> {
    let is_wanted = |path: &Path| {
        let is_policy = path.ends_with(Manifest::FILE_NAME) || path.ends_with(OperatorFile::FILE_NAME);
        is_source(path) && !is_policy && !path.join("pyvenv.cfg").exists()
    };
    let read = |file: PathBuf| {
        let contents = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok((file.strip_prefix(project)?.to_owned(), contents))
    };
    files_in(project, &is_wanted)?.into_iter().map(read).collect()
}

fn files_in(folder: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
        let path = entry?.path();
        if path.is_dir() && is_wanted(&path) {
            files.extend(files_in(&path, is_wanted)?);
        } else if path.is_file() && is_wanted(&path) {
            files.push(path);
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failed_import_of_native_code_is_blamed_on_it() {
        let culprit = |errors| native_culprit(errors, "_cffi_backend\nnumpy\nyaml\n");
        assert_eq!(culprit("File \"/1/numpy/__init__.py\", line 1\nImportError: failed"), Some("numpy"));
        assert_eq!(
            culprit("File \"/1/a.py\"\nModuleNotFoundError: No module named '_cffi_backend'"),
            Some("_cffi_backend")
        );
        assert_eq!(culprit("File \"/1/yaml/parser.py\", line 1\nParserError: bad"), None);
        assert_eq!(culprit("File \"/0/handler.py\", line 1\nModuleNotFoundError: No module named 'nunpy'"), None);
    }
}
