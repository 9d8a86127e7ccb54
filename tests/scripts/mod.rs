//! Handlers in Python, JavaScript and TypeScript, which are deployed as source.

mod confinement;
mod javascript;
mod js_platform;
mod packages;
mod python;
mod snapshots;
mod storage;

use crate::support::*;

/// A project in the folder `app` that serves the class `app`. In Python, `source` comes after `import jobcell`.
fn python_project(stage: &Stage, source: &str) {
    stage.write("app/handler.toml", "classes = ['app']");
    stage.write("app/handler.py", format!("import jobcell\n{source}"));
}

fn js_project(stage: &Stage, source: &str, dependencies: Value) {
    stage.write("app/handler.toml", "classes = ['app']");
    stage.write("app/package.json", json!({ "main": "index.js", "dependencies": dependencies }).to_string());
    stage.write("app/index.js", source);
}

/// Python source for the class `app`.
fn returning(expression: &str) -> String {
    format!("\n@jobcell.handler('app')\ndef app():\n    return {expression}\n")
}

/// Runs a command with the wheels in the stage's folder `wheels` as the only registry.
fn with_wheels<'a>(stage: &Stage, command: &'a mut std::process::Command) -> &'a mut std::process::Command {
    let wheels = stage.dir().join("wheels");
    command.env("PIP_FIND_LINKS", wheels).env("PIP_NO_INDEX", "1")
}
