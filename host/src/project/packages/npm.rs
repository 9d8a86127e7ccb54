//! JavaScript packages, from the registry's tarballs alone.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use serde_json::{Map, Value};

use super::installer::{Installer, variables};
use super::node_modules::{self, DEPENDENCY_KEYS};
use crate::archive::Files;
use crate::cache::Cache;
use crate::project::folder::Folder;
use crate::project::tools::{Tools, output_of};
use crate::text::OneLine;

/// This version can refuse git, files and URLs at any depth.
const NPM: &str = "npm@11.19.1";
const LOCK_FILES: [&str; 2] = ["npm-shrinkwrap.json", "package-lock.json"];
const OTHER_LOCK_FILES: [&str; 4] = ["pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"];
const IGNORE_PEERS: &str = "--legacy-peer-deps";
const COPY_IT: &str =
    "copy its code into the handler's folder and import it by its path, or publish it to the registry";
/// The ends of the names of those variables that say where packages come from.
const SETTINGS: [&str; 10] = [
    "registry",
    "proxy",
    "cafile",
    "certfile",
    "keyfile",
    "strict_ssl",
    "_authtoken",
    "_auth",
    "username",
    "_password",
];

/// Those of an entry in a lock file that say nothing of where it comes from.
const LOCK_KEYS: [&str; 13] = [
    "name",
    "version",
    "integrity",
    "requires",
    "peerDependenciesMeta",
    "optional",
    "peer",
    "bundled",
    "inBundle",
    "bundleDependencies",
    "os",
    "cpu",
    "libc",
];

type Object = Map<String, Value>;

pub fn packages(project: &Folder, cache: &Cache) -> Result<Option<Bytes>> {
    let package = project.json("package.json")?;
    if node_modules::dependencies(&package).next().is_none() {
        return Ok(None);
    }
    if is_installed_by_another_tool(project) {
        let listing = node_modules::list(project, &package)?;
        let stamp = crate::config::Digest::of_inputs(&listing.stamp());
        return super::cached(cache, &stamp, || super::read(project, listing)).map(Some);
    }
    let wanted = checked_package(&package).with_context(|| project.show("package.json"))?;
    let read_lock =
        |file: &&str| checked_lock(project.json(file)?, &package, &wanted).with_context(|| project.show(file));
    let lock = LOCK_FILES.iter().find(|file| project.has(file)).map(read_lock).transpose()?;
    let registry = super::settings_stamp("npm_config_", &["~/.npmrc"]);
    super::cached(cache, &(&wanted, &lock, registry), || install(&wanted, lock.as_ref(), &Tools::open(cache)?))
        .map(Some)
}

/// Where there are lock files of both kinds, one is left over, and `node_modules` shows which.
fn is_installed_by_another_tool(project: &Folder) -> bool {
    let has_any = |files: &[&str]| files.iter().any(|file| project.has(file));
    let is_npms = project.has("node_modules/.package-lock.json") || !project.has("node_modules");
    has_any(&OTHER_LOCK_FILES) && !(has_any(&LOCK_FILES) && is_npms)
}

/// Only the keys that choose packages.
fn checked_package(package: &Object) -> Result<Object> {
    let keys = DEPENDENCY_KEYS.into_iter().chain(["overrides", "peerDependenciesMeta"]);
    let wanted: Object = keys.filter_map(|key| Some((key.to_owned(), package.get(key)?.clone()))).collect();
    let mut tables = Vec::from_iter(wanted.values().filter_map(Value::as_object));
    while let Some(table) = tables.pop() {
        for (name, value) in table {
            tables.extend(value.as_object());
            ensure!(
                value.as_str().is_none_or(|spec| is_from_registry(spec) || spec.strip_prefix('$').is_some_and(is_name)),
                "\"{}\" is from a path, a URL or a git repository; {COPY_IT}",
                OneLine(name)
            );
        }
    }
    Ok(wanted)
}

fn is_name(name: &str) -> bool {
    let steps = if name.starts_with('@') { 2 } else { 1 };
    node_modules::is_plain(name)
        && name.split('/').count() == steps
        && !name.trim_start_matches('@').contains(['@', ':', '#'])
}

/// A version, a range or a tag, perhaps of another package by `npm:`.
fn is_from_registry(spec: &str) -> bool {
    let range = match spec.strip_prefix("npm:") {
        Some(alias) => alias.trim_start_matches('@').split_once('@').map_or("", |(_, range)| range),
        None => spec,
    };
    let is_tarball = [".tgz", ".tar.gz", ".tar"].iter().any(|ending| range.to_lowercase().ends_with(ending));
    !(range.contains(['/', '\\', ':', '@', '#']) || range.starts_with('.') || is_tarball)
}

/// Keeps the versions and their checksums. Without its address, each is fetched from this machine's registry.
fn checked_lock(mut lock: Object, package: &Object, wanted: &Object) -> Result<Object> {
    if let Some(Value::Object(packages)) = lock.get_mut("packages") {
        packages.remove("");
        // A link to a folder is not marked as being for development.
        let for_development = package.get("devDependencies").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        for name in for_development.filter(|name| node_modules::dependencies(wanted).all(|needed| needed != *name)) {
            let path = format!("node_modules/{name}");
            if packages.get(&path).is_some_and(|entry| entry["link"] == true) {
                packages.remove(&path);
            }
        }
        check_entries(packages, |path| path.starts_with("node_modules/"))?;
        packages.insert(String::new(), wanted.clone().into());
        lock.remove("dependencies");
    } else if let Some(Value::Object(dependencies)) = lock.get_mut("dependencies") {
        check_entries(dependencies, |_| true)?;
    }
    lock.retain(|key, _| ["lockfileVersion", "packages", "dependencies"].contains(&key.as_str()));
    Ok(lock)
}

fn check_entries(entries: &mut Object, is_in_place: fn(&str) -> bool) -> Result<()> {
    entries.retain(|_, entry| entry["dev"] != true);
    for (path, entry) in entries {
        // In the second version of the format, these map names to ranges.
        let Value::Object(entry) = entry else { continue };
        let address = entry.remove("resolved");
        ensure!(
            is_in_place(path)
                && node_modules::is_plain(path)
                && !entry.contains_key("link")
                && entry.get("name").is_none_or(|name| name.as_str().is_some_and(is_name))
                && address.as_ref().and_then(Value::as_str).is_none_or(|address| address.starts_with("http"))
                && entry.get("version").and_then(Value::as_str).is_none_or(is_from_registry),
            "\"{}\" is from a path or a git repository; {COPY_IT}, and run `npm install`",
            OneLine(path)
        );
        entry.retain(|key, _| LOCK_KEYS.contains(&key.as_str()) || DEPENDENCY_KEYS.contains(&key.as_str()));
        if let Some(Value::Object(nested)) = entry.get_mut("dependencies") {
            check_entries(nested, |_| true)?;
        }
    }
    Ok(())
}

fn settings() -> impl Iterator<Item = (String, String)> {
    variables().filter(|(name, _)| {
        let name = name.to_lowercase().replace('-', "_");
        name.starts_with("npm_config_") && SETTINGS.iter().any(|setting| name.ends_with(setting))
    })
}

fn install(wanted: &Object, lock: Option<&Object>, tools: &Tools) -> Result<Files> {
    let (npm_folder, scratch) = (tools.node_with(NPM)?, tools.scratch()?);
    eprintln!("installing the dependencies in package.json");
    fs::write(scratch.path().join("package.json"), serde_json::to_vec(wanted)?)?;
    if let Some(lock) = lock {
        fs::write(scratch.path().join("package-lock.json"), serde_json::to_vec(lock)?)?;
    }
    // A version manager's `node` is a script, which would need the whole environment.
    let node = output_of(tools.command("node").args(["--print", "process.execPath"]))?;
    let run_npm = |more_flags: &[&str]| {
        let mut npm = Installer::new(Path::new(&node), scratch.path());
        npm.allow(&npm_folder);
        npm.allow(&node);
        npm.allow(Path::new(&node).with_file_name("../lib"));
        npm.command
            .arg(npm_folder.join("node_modules/npm/bin/npm-cli.js"))
            .args(["install", "--prefix"])
            .arg(scratch.path());
        pass_settings(&mut npm, tools)?;
        npm.command.args(["git", "remote", "file", "directory"].map(|source| format!("--allow-{source}=none")));
        npm.command.args(["--ignore-scripts", "--no-bin-links", "--no-workspaces", "--no-global", "--package-lock"]);
        npm.command.args(["--install-strategy=hoisted", "--cache=.cache", "--logs-max=0", "--loglevel=error"]);
        npm.command.args(["--no-audit", "--no-fund", "--no-update-notifier"]).args(more_flags);
        npm.run()
    };
    // A project asks for this in its own `.npmrc`, which is not read.
    let installed = run_npm(&[]).or_else(|errors| {
        ensure!(errors.to_string().contains(IGNORE_PEERS), errors);
        eprintln!("their peer dependencies conflict, so installing with {IGNORE_PEERS}");
        run_npm(&[IGNORE_PEERS])
    });
    installed.map_err(|errors| {
        let said = errors.to_string();
        let said = said.lines().filter(|line| !line.contains("Log files were not written"));
        let said = Vec::from_iter(said.map(|line| line.trim_start_matches("npm error").trim())).join("\n");
        let fix = "\nA package may depend only on others in the registry; use another version of it.";
        anyhow::anyhow!(
            "cannot install the dependencies in package.json:\n{said}{}",
            if said.contains("EALLOW") { fix } else { "" }
        )
    })?;
    let folder = Folder::open(scratch.path())?;
    super::read(&folder, node_modules::list(&folder, wanted)?)
}

/// The user's and the machine's `.npmrc`, with the variables that they name.
fn pass_settings(npm: &mut Installer, tools: &Tools) -> Result<()> {
    let files = output_of(tools.command("npm").args(["config", "get", "userconfig", "globalconfig"]))?;
    for (option, path) in files.lines().filter_map(|line| line.split_once('=')) {
        let Ok(text) = fs::read_to_string(path) else { continue };
        npm.command.arg(format!("--{option}={path}"));
        npm.allow(path);
        npm.allow_paths_in(&text);
        for (name, value) in
            variables().filter(|(name, _)| ["}", "?}"].iter().any(|end| text.contains(&format!("${{{name}{end}"))))
        {
            npm.command.env(name, value);
        }
    }
    settings().for_each(|(name, value)| npm.set(&name, &value));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_versions_ranges_tags_and_aliases_are_from_the_registry() {
        for spec in ["1.2.3", "^1 || >=2.0.0-rc.1", "~1.2", "*", "", "latest", "npm:@scope/x@^2", "npm:x"] {
            assert!(is_from_registry(spec), "{spec}");
        }
        for spec in [
            "file:x",
            "..",
            "/x",
            "~/x",
            "x.tgz",
            "user/repo",
            "git@host:x",
            "http://x",
            "npm:x@file:y",
            "link:x",
            "$/../x",
        ] {
            assert!(!is_from_registry(spec), "{spec}");
        }
    }
}
