//! Packages are chosen and laid out as their own tools would.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn requirements_are_chosen_for_the_python_of_the_engine_and_installed_once() {
    let stage = Stage::for_scripts();
    let needs = "Requires-Python: >=3.14\nRequires-Dist: new; python_version >= '3.14'\nRequires-Dist: old; python_version < '3.14'";
    for (name, metadata) in [("top", needs), ("new", ""), ("old", "")] {
        wheel(&stage.dir().join("wheels"), name, metadata, &[(&format!("{name}.py"), "")]);
    }
    let listing = "sorted(d.name for d in importlib.metadata.distributions())";
    python_project(&stage, &format!("import importlib.metadata{}", returning(listing)));
    stage.write("app/requirements.txt", "\u{feff}-r deps/base.txt  # shared\r\n");
    stage.write("app/deps/base.txt", "-c pins.txt\ntop \\\n  >=1");
    stage.write("app/deps/pins.txt", "old==1");
    assert_eq!(stage.run_with("run app", |command| with_wheels(&stage, command)).json(), json!(["new", "top"]));
    stage.write("app/edited.py", "");
    stage.run_with("run app", |command| with_wheels(&stage, command).env("PATH", "")).ok();
    stage.write("app/requirements.txt", "top; sys_platform == 'win32'");
    assert_eq!(stage.run_with("run app", |command| with_wheels(&stage, command)).json(), json!([]));
}

#[test]
fn each_package_gets_the_version_that_it_asked_for_from_npm_or_from_pnpm() {
    let stage = Stage::for_scripts();
    let packages = vec![
        (json!({ "name": "a", "version": "1.0.0", "dependencies": { "b": "1" } }), "module.exports = require('b');"),
        (json!({ "name": "b", "version": "1.0.0" }), "module.exports = 1;"),
        (json!({ "name": "b", "version": "2.0.0" }), "module.exports = 2;"),
    ];
    js_project(
        &stage,
        "import a from 'a'; import b from 'b'; export default { app: () => [a, b] };",
        json!({ "a": "1", "b": "2" }),
    );
    let registry = npm_registry(packages.clone());
    let npmrc = stage
        .write("npmrc", format!("registry={}\n//{}/:_authToken=${{NPM_TOKEN}}", registry.url("/"), registry.host()));
    let settings = [("npm_config_userconfig", npmrc.to_str().unwrap()), ("NPM_TOKEN", "t")];
    assert_eq!(stage.run_with("run app", |command| command.envs(settings)).json(), json!([1, 2]));
    assert_eq!(registry.requests()[0].headers["authorization"], "Bearer t");
    assert!(!stage.dir().join("app/node_modules").exists());

    stage.write("app/pnpm-lock.yaml", "");
    stage.run("run app").fails(1, &["a is not in app/node_modules; install the packages"]);
    for (package, code) in &packages {
        let (name, version) = (package["name"].as_str().unwrap(), package["version"].as_str().unwrap());
        let folder = format!("app/node_modules/.pnpm/{name}@{version}/node_modules/{name}");
        stage.write(&format!("{folder}/package.json"), package.to_string());
        stage.write(&format!("{folder}/index.js"), code);
    }
    for (link, target) in [
        ("a", ".pnpm/a@1.0.0/node_modules/a"),
        ("b", ".pnpm/b@2.0.0/node_modules/b"),
        (".pnpm/a@1.0.0/node_modules/b", "../../b@1.0.0/node_modules/b"),
    ] {
        symlink(target, stage.dir().join("app/node_modules").join(link)).unwrap();
    }
    assert_eq!(stage.run("run app").json(), json!([1, 2]));
    stage.write("app/node_modules/.pnpm/b@1.0.0/node_modules/b/index.js", "module.exports = 3;");
    assert_eq!(stage.run("run app").json(), json!([3, 2]));
}

#[test]
fn neither_conflicting_peers_nor_a_left_over_lock_file_stop_npm() {
    let stage = Stage::new();
    let registry = npm_registry(vec![
        (json!({ "name": "core", "version": "1.0.0" }), "module.exports = 1;"),
        (json!({ "name": "core", "version": "2.0.0" }), "module.exports = 2;"),
        (json!({ "name": "plugin", "version": "1.0.0", "peerDependencies": { "core": "2" } }), ""),
    ]);
    js_project(
        &stage,
        "import core from 'core'; export default { app: () => core };",
        json!({ "core": "1", "plugin": "1" }),
    );
    stage.write("app/yarn.lock", "");
    stage.write("app/package-lock.json", r#"{"lockfileVersion": 3, "packages": {}}"#);
    assert_eq!(stage.run_with("run app", |command| command.env("npm_config_registry", registry.url("/"))).json(), 1);
}
