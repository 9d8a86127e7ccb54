//! Handlers in JavaScript and TypeScript. This installs jco, and `tools/build.js` does the rest.

use std::env;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};

use super::kit::{Files, Kit, templates};

pub const KIT: Kit = Kit {
    marker: "package.json",
    project: templates!("js": "gitignore", "handler.toml", "package.json", "src/index.js", "src/index.test.js"),
    sdk_dir: "jobcell-guest",
    sdk: templates!("js/sdk":
        "component.js",
        "failure.js",
        "host.d.ts",
        "imports.js",
        "index.js",
        "job.js",
        "package.json",
        "router.js",
        "store.js",
        "testing.js",
        "trace.js",
        "wit.d.ts",
    ),
    build,
};

const TOOLS: Files = templates!("js/tools": "build.js", "bundle.js", "package-lock.json", "package.json", "paths.js", "stamp.js", "wit.js");
/// `tools/paths.js` has these two as well.
const WORK: &str = ".jobcell/js";
const COMPONENT: &str = "handler.wasm";
/// Names one folder for the tools of many projects.
const TOOLS_VARIABLE: &str = "JOBCELL_JS_TOOLS";
const NEEDS_NODE: &str = "a JavaScript handler is built with Node.js 20.19, 22.12 or later, and npm";

fn build(dir: &Path) -> Result<PathBuf> {
    check_node()?;
    let work = path::absolute(dir.join(WORK))?;
    let _building = lock(&work)?;
    // Always a folder of our own, since npm empties it.
    let tools = env::var_os(TOOLS_VARIABLE).map_or_else(|| Ok(work.clone()), path::absolute)?.join("jco");
    install(&tools).with_context(|| format!("cannot install jco in {}", tools.display()))?;
    let built = run(Command::new("node").arg(tools.join("build.js")).current_dir(dir))?;
    ensure!(built, "cannot build {}; the errors are above", dir.display());
    Ok(work.join(COMPONENT))
}

fn check_node() -> Result<()> {
    let output = Command::new("node").arg("--version").output().map_err(|error| cannot_run("node", error))?;
    let version = String::from_utf8_lossy(&output.stdout);
    ensure!(!is_too_old(&version), "{NEEDS_NODE}, but node is {}; see https://nodejs.org", version.trim());
    Ok(())
}

/// The limits are those of jco's bundler. When in doubt, the build gets to try.
fn is_too_old(version: &str) -> bool {
    let mut numbers = version.trim_start_matches('v').split('.').map_while(|number| number.parse::<u32>().ok());
    matches!(numbers.next().zip(numbers.next()), Some((..20 | 21, _) | (20, ..19) | (22, ..12)))
}

fn install(tools: &Path) -> Result<()> {
    let _installing = lock(tools)?;
    // A copy of the lock file, made last, so that an install that was cut short is done again.
    let (wanted, installed) = (tools.join("package-lock.json"), tools.join("node_modules/.installed"));
    for (name, text) in TOOLS {
        // Writing the same text again would make every component look out of date.
        if !fs::read_to_string(tools.join(name)).is_ok_and(|old| old == *text) {
            fs::write(tools.join(name), text)?;
        }
    }
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
        eprintln!("Installing jco in {}", tools.display());
        let args = ["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
        ensure!(run(Command::new("npm").args(args).current_dir(tools))?, "npm's errors are above");
        fs::copy(wanted, installed)?;
    }
    Ok(())
}

/// Makes the folder, and waits until no other build is using it.
fn lock(folder: &Path) -> Result<File> {
    let file = fs::create_dir_all(folder).and_then(|()| File::create(folder.join(".lock")));
    file.and_then(|file| file.lock().map(|()| file)).with_context(|| format!("cannot write in {}", folder.display()))
}

/// Whether the command succeeded.
fn run(command: &mut Command) -> Result<bool> {
    let status = command.stdin(Stdio::null()).stdout(io::stderr()).status();
    Ok(status.map_err(|error| cannot_run(&command.get_program().to_string_lossy(), error))?.success())
}

fn cannot_run(program: &str, error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::NotFound => anyhow!("{NEEDS_NODE}, but {program} is not on PATH; see https://nodejs.org"),
        _ => anyhow::Error::new(error).context(format!("cannot run {program}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_versions_of_node_known_to_fail_are_refused() {
        for version in ["v18.20.4\n", "v20.18.3", "v21.7.0", "v22.11.0"] {
            assert!(is_too_old(version), "{version}");
        }
        for version in ["v20.19.0\n", "v22.12.0", "v24.0.0", ""] {
            assert!(!is_too_old(version), "{version}");
        }
    }
}
