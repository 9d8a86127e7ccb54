//! Python packages, from wheels alone.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow};
use bytes::Bytes;

use super::installer::Installer;
use super::requirements::{FILE_NAME, Requirements};
use crate::archive::Files;
use crate::cache::Cache;
use crate::project::folder::Folder;
use crate::project::tools::{Tools, output_of};

/// `install_wheels.py` reaches into this version.
const PIP: &str = "pip==26.3.1";
const INSTALL_WHEELS: &str = include_str!("install_wheels.py");
/// Those of the machine's settings that say where packages come from.
const SETTINGS: [&str; 11] = [
    "index-url",
    "extra-index-url",
    "no-index",
    "find-links",
    "trusted-host",
    "cert",
    "client-cert",
    "proxy",
    "timeout",
    "default-timeout",
    "retries",
];
/// Lists the modules whose native code was taken out, so that the engine can say why an import failed.
const NATIVE_LIST: &str = ".native";

pub fn packages(project: &Folder, cache: &Cache) -> Result<Option<Bytes>> {
    let requirements = Requirements::read(project)?;
    if requirements.wanted.is_empty() {
        return Ok(None);
    }
    let files = ["/etc/pip.conf", "~/.config/pip/pip.conf", "~/.pip/pip.conf"];
    let registry = super::settings_stamp("pip_", &files);
    super::cached(cache, &(&requirements, registry, INSTALL_WHEELS), || install(&requirements, &Tools::open(cache)?))
        .map(Some)
}

fn install(requirements: &Requirements, tools: &Tools) -> Result<Files> {
    let (environment, scratch) = (tools.python_with(PIP)?, tools.scratch()?);
    eprintln!("installing {FILE_NAME}");
    fs::write(scratch.path().join(FILE_NAME), requirements.wanted.join("\n"))?;
    fs::write(scratch.path().join("constraints.txt"), requirements.constraints.join("\n"))?;
    let python = environment.join("bin/python");
    let mut pip = Installer::new(&python, scratch.path());
    pip.allow(&environment);
    pip.allow(output_of(tools.command(&python).args(["-I", "-c", "import sys; print(sys.base_prefix)"]))?);
    pass_settings(&mut pip, tools, &python)?;
    pip.command.args(["-I", "-c", INSTALL_WHEELS, "-r", FILE_NAME, "-c", "constraints.txt", "--target", "packages"]);
    pip.run().map_err(|errors| {
        let needs_wheel = errors.to_string().contains("No matching distribution");
        let fix = "\nCheck its name and version. If it has no wheel, its build would run on this machine, so copy its \
                   modules into the handler's folder, or publish a wheel of it.";
        anyhow!("cannot install {FILE_NAME}:\n{errors}{}", if needs_wheel { fix } else { "" })
    })?;

    let folder = Folder::open(scratch.path())?;
    let mut native = BTreeSet::new();
    // Native code is taken out rather than refused, since many packages fall back on Python without it.
    let is_wanted = |path: &str, _| {
        let is_native = path.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()).ends_with(".so");
        if is_native {
            native.extend(path.split(['/', '.']).nth(1).map(|module| format!("{module}\n")));
        }
        Ok(!is_native && path != "packages/bin" && !path.ends_with(".pyi") && !path.ends_with(".dist-info/RECORD"))
    };
    let listing = if folder.has("packages") { folder.list("packages", is_wanted)? } else { Default::default() };
    let mut files = super::read(&folder, listing)?;
    files.insert(NATIVE_LIST.to_owned(), String::from_iter(native).into());
    Ok(files)
}

fn pass_settings(pip: &mut Installer, tools: &Tools, python: &Path) -> Result<()> {
    let listed = output_of(tools.command(python).args(["-I", "-m", "pip", "config", "list"]))?;
    // Each section beats those before it.
    for section in ["global", "install", ":env:"] {
        for (key, value) in
            listed.lines().filter_map(|line| line.strip_prefix(section)?.strip_prefix('.')?.split_once('='))
        {
            if SETTINGS.contains(&key) {
                let variable = format!("PIP_{}", key.to_uppercase().replace('-', "_"));
                pip.set(&variable, &value.trim_matches(['\'', '"']).replace("\\n", " "));
            }
        }
    }
    pip.command.env("PIP_CONFIG_FILE", "/dev/null");
    if let Some(netrc) = std::env::var_os("NETRC").map(Into::into).or(dirs::home_dir().map(|home| home.join(".netrc")))
    {
        pip.set("NETRC", &netrc.to_string_lossy());
    }
    Ok(())
}
