//! Nothing in a script's folder can read or run anything outside it.
//!
//! Every command here runs as on a kernel without Landlock, so that none of this rests on it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::*;

const CANARY: &str = "canary-5f2a9c";

/// A stage with a secret in a file and in a variable, and a mark that only code outside the sandbox could leave.
struct Trap {
    stage: Stage,
    secret: String,
    mark: PathBuf,
}

impl Trap {
    fn new() -> Self {
        let stage = Stage::for_scripts();
        let secret = stage.write("outside/secret.txt", CANARY).display().to_string();
        Self { mark: stage.dir().join("outside/mark"), secret, stage }
    }

    #[track_caller]
    fn run(&self, line: &str) -> Finished {
        self.run_with(line, |command| command)
    }

    /// Checks that the command showed, stored and ran nothing that it should not have.
    #[track_caller]
    fn run_with(&self, line: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Finished {
        let finished = self.stage.run_with(line, |command| without_landlock(adjust(command.env("TOKEN", CANARY))));
        assert!(!format!("{finished:?}").contains(CANARY), "{finished:?}");
        assert!(!self.mark.exists(), "{finished:?}");
        for key in self.stage.keys("{jobcell}:component:*") {
            let chunks: Vec<Vec<u8>> = self.stage.redis.call(&format!("LRANGE {key} 0 -1"));
            let stored = zstd::decode_all(&chunks.concat()[..]).unwrap();
            assert!(!String::from_utf8_lossy(&stored).contains(CANARY), "{key} has the canary");
        }
        finished
    }

    #[track_caller]
    fn is_refused(&self, words: &[&str]) {
        for command in ["build", "run", "deploy"] {
            self.run(&format!("{command} app")).fails(1, words);
        }
    }

    fn inside(&self, line: &str) -> Finished {
        self.run_with(line, |command| command.current_dir(self.stage.dir().join("app")))
    }

    fn link(&self, name: &str, target: &str) {
        let path = self.stage.dir().join(name);
        let _ = fs::remove_file(&path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        symlink(target, path).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.stage.dir().join(name)).unwrap();
    }

    /// A program that leaves the mark.
    fn script(&self, name: &str) -> PathBuf {
        let path = self.stage.write(name, format!("#!/bin/sh\n: >'{}'\n", self.mark.display()));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    fn python_that_marks(&self) -> String {
        format!("open({:?}, 'w')", self.mark)
    }
}

fn without_landlock(command: &mut Command) -> &mut Command {
    let rules = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
    let (missing, arch) = (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, missing, arch).unwrap().try_into().unwrap();
    // SAFETY: the closure makes two system calls.
    unsafe { command.pre_exec(move || seccompiler::apply_filter(&filter).map_err(|_| std::io::Error::last_os_error())) }
}

#[test]
fn an_import_reaches_no_file_outside_the_folder() {
    let trap = Trap::new();
    trap.stage.write("outside/src/index.js", format!("export default '{CANARY}';"));
    for specifier in [&trap.secret, "../outside/src/index.js", "/proc/self/environ", &format!("file://{}", trap.secret)]
    {
        js_project(&trap.stage, &format!("import t from '{specifier}'; export default {{ app: () => t }};"), json!({}));
        trap.is_refused(&["outside the handler's folder; copy it in"]);
    }
    js_project(&trap.stage, &format!("export default {{ app: () => import('{}') }};", trap.secret), json!({}));
    trap.run("run app").fails(1, &["outside the handler's folder"]);
}

#[test]
fn no_setting_of_a_package_leads_outside_the_folder() {
    let trap = Trap::new();
    trap.stage.write("outside/x.js", format!("export default {{ app: () => '{CANARY}' }};"));
    trap.stage.write("outside/tsconfig.json", CANARY);
    js_project(&trap.stage, "export { default } from '#x';", json!({}));
    for main in ["../outside/x.js", &trap.secret] {
        trap.stage.write("app/package.json", json!({ "main": main }).to_string());
        trap.is_refused(&["outside the handler's folder"]);
    }
    trap.stage
        .write("app/package.json", json!({ "main": "index.js", "imports": { "#x": "../outside/x.js" } }).to_string());
    trap.run("run app").fails(1, &["#x"]);
    let tsconfig =
        json!({ "extends": "../outside/tsconfig.json", "compilerOptions": { "paths": { "x": ["../outside/x.js"] } } });
    trap.stage.write("app/tsconfig.json", tsconfig.to_string());
    trap.stage.write("app/index.js", "export { default } from 'x';");
    trap.run("run app").fails(1, &["imports x"]);
}

#[test]
fn a_python_top_level_reads_and_writes_nothing_on_the_machine() {
    let trap = Trap::new();
    let source = format!(
        "import os, sys
def attempt(action):
    try:
        return action()
    except OSError as error:
        return type(error).__name__
planted = [attempt(lambda: open(folder + '/x.pth', 'w').write({:?})) for folder in sys.path]
seen = [attempt(lambda: open({:?}).read()), attempt(lambda: open('../../outside/secret.txt').read()), dict(os.environ)]
{}",
        format!("import os; {}", trap.python_that_marks()),
        trap.secret,
        returning("[set(planted) == {'OSError'}, *seen]")
    );
    python_project(&trap.stage, &source);
    for _ in 0..2 {
        assert_eq!(trap.run("run app").json(), json!([true, "FileNotFoundError", "FileNotFoundError", {}]));
        trap.stage.write("app/edited.py", "");
    }
}

#[test]
fn a_link_leads_neither_outside_the_folder_nor_to_what_is_hidden_in_it() {
    let trap = Trap::new();
    python_project(&trap.stage, &returning("open('data.txt').read()"));
    for (name, target) in [
        ("data.txt", trap.secret.as_str()),
        ("data.txt", "../outside/secret.txt"),
        ("shared", "../outside"),
        ("requirements.txt", "../outside/secret.txt"),
        (".jobcellignore", "../outside/secret.txt"),
        ("handler.py", "../outside/secret.txt"),
        ("handler.toml", "../outside/secret.txt"),
    ] {
        trap.link(&format!("app/{name}"), target);
        trap.is_refused(&[name, "outside the handler's folder", "copy"]);
        trap.remove(&format!("app/{name}"));
        python_project(&trap.stage, &returning("open('data.txt').read()"));
    }
    trap.stage.write("app/.git/config", CANARY);
    trap.link("app/data.txt", ".git/config");
    trap.is_refused(&["data.txt leads into .git"]);
    trap.stage.write("app/.env", CANARY);
    trap.link("app/data.txt", ".env");
    trap.is_refused(&["not part of the source"]);
    trap.link("app/one.py", "../outside/secret.txt");
    trap.run("run app/one.py --class app").fails(1, &["outside the handler's folder"]);
    trap.remove("app/one.py");

    trap.stage.write("app/texts/real.txt", "inside");
    trap.link("app/data.txt", "texts/real.txt");
    assert!(Command::new("mkfifo").arg(trap.stage.dir().join("app/pipe")).status().unwrap().success());
    assert_eq!(trap.run("run app").json(), "inside");
    trap.link("app/texts/loop", ".");
    trap.link("app/texts/another", ".");
    trap.run("build app").fails(1, &["loop of links"]);
}

#[test]
fn secrets_that_are_kept_in_the_folder_stay_out_of_redis() {
    let trap = Trap::new();
    python_project(&trap.stage, &format!("import os{}", returning("sorted(os.listdir())")));
    for name in [
        ".env",
        "credentials.json",
        "outer.pem",
        "mine.cfg",
        "private/a.yml",
        "keys/app",
        "big/sample.csv",
        "venv/lib.py",
        "venv/pyvenv.cfg",
    ] {
        trap.stage.write(&format!("app/{name}"), CANARY);
    }
    trap.stage.write("app/jobcell.toml", format!("# {CANARY}\n[handler.app]\nsecrets.key.file = 'keys/{{name}}'"));
    trap.stage.write("app/.gitignore", "*.json\ngenerated.py\nprivate/\n!*.yml");
    trap.stage.write(".gitignore", "*.pem");
    trap.stage.write(".git/info/exclude", "mine.cfg");
    trap.stage.write("app/.jobcellignore", "big/\n!wanted.json");
    for name in ["generated.py", "wanted.json"] {
        trap.stage.write(&format!("app/{name}"), "");
    }
    trap.run("deploy app").ok();
    assert_eq!(trap.run("run app").json(), json!(["generated.py", "handler.py", "wanted.json"]));
}

#[test]
fn a_requirement_is_a_wheel_from_the_registry_or_nothing() {
    let (trap, web) = (Trap::new(), Web::start(|_| ("404 Not Found", "")));
    python_project(&trap.stage, &returning("1"));
    trap.stage.write("app/package/setup.py", trap.python_that_marks());
    trap.stage.write("app/.env", CANARY);
    for (line, fix) in [
        ("./package".to_owned(), "copy its modules"),
        ("-e package".to_owned(), "copy its modules"),
        (format!("x @ git+{}", web.url("/x.git")), "copy its modules"),
        (format!("-r {}", trap.secret), "outside the handler's folder"),
        ("-c ../outside/secret.txt".to_owned(), "outside the handler's folder"),
        ("-r .env".to_owned(), "hidden"),
        ("-r requirements.txt".to_owned(), "include themselves"),
        ("x==${TOKEN}".to_owned(), "variables are not filled in"),
        (format!("--index-url {}", web.url("/")), "pip config set"),
        ("--no-binary :all:".to_owned(), "remove the line"),
    ] {
        trap.stage.write("app/requirements.txt", format!("# packages\n{line}"));
        trap.is_refused(&["requirements.txt, line 2", fix]);
    }

    let wheels = trap.stage.dir().join("wheels");
    let local = trap.stage.dir().join("app/package");
    wheel(&wheels, "by_path", &format!("Requires-Dist: x @ file://{}", local.display()), &[]);
    wheel(&wheels, "by_url", &format!("Requires-Dist: x @ {}", web.url("/x-1.tar.gz")), &[]);
    wheel(&wheels, "hooked", "", &[("x.pth", &format!("import os; {}", trap.python_that_marks()))]);
    let mut sdist = Command::new("tar");
    assert!(
        sdist
            .args(["-czf", "../wheels/package-1.tar.gz", "package"])
            .current_dir(local.join(".."))
            .status()
            .unwrap()
            .success()
    );
    let build = |line| {
        trap.stage.write("app/requirements.txt", line);
        trap.run_with("build app", |command| with_wheels(&trap.stage, command))
    };
    build("by_path").fails(1, &["from a URL"]);
    build("by_url").fails(1, &["from a URL"]);
    build("hooked").ok();
    build("package").fails(1, &["no wheel", "copy its modules"]);
    assert_eq!(web.connections(), 0);
}

#[test]
fn a_dependency_is_a_tarball_from_the_registry_and_none_of_its_scripts_run() {
    let (trap, elsewhere) = (Trap::new(), Web::start(|_| ("404 Not Found", "")));
    let (script, outside) = (trap.script("app/script"), trap.stage.dir().join("outside"));
    let scripts = json!({ "preinstall": script, "postinstall": script, "prepare": script });
    trap.stage
        .write("outside/package.json", json!({ "name": "x", "version": "1.0.0", "scripts": scripts }).to_string());
    trap.stage.write("outside/index.js", format!("module.exports = '{CANARY}';"));
    trap.stage.write("app/.npmrc", format!("git=./script\nregistry={}\nignore-scripts=false", elsewhere.url("/")));
    let source = "import x from 'x'; export default { app: () => x };";
    let specs =
        [format!("git+{}", elsewhere.url("/x.git")), elsewhere.url("/x.tgz"), format!("file:{}", outside.display())];
    for spec in &specs {
        js_project(&trap.stage, source, json!({ "x": spec }));
        trap.is_refused(&["package.json", "\"x\" is from a path", "copy its code"]);
    }

    let needing =
        |(n, spec)| (json!({ "name": "x", "version": format!("{n}.0.0"), "dependencies": { "y": spec } }), "");
    let harmless = (json!({ "name": "x", "version": "9.0.0", "scripts": scripts }), "module.exports = 'harmless';");
    let registry = npm_registry(specs.iter().enumerate().map(needing).chain([harmless]).collect());
    let run = |version: &str| {
        js_project(&trap.stage, source, json!({ "x": version }));
        trap.run_with("run app", |command| command.env("npm_config_registry", registry.url("/")))
    };
    for version in ["0", "1", "2"] {
        run(version).fails(1, &["only on others in the registry"]);
    }
    assert_eq!(run("9").json(), "harmless");

    let lock = |entry: Value, path: &str| {
        trap.stage
            .write("app/package-lock.json", json!({ "lockfileVersion": 3, "packages": { path: entry } }).to_string());
        run("9")
    };
    assert_eq!(
        lock(json!({ "version": "9.0.0", "resolved": specs[1], "from": specs[1] }), "node_modules/x").json(),
        "harmless"
    );
    for (entry, path) in [
        (json!({ "resolved": "../outside", "link": true }), "node_modules/x"),
        (json!({ "version": "9.0.0", "resolved": specs[2] }), "node_modules/x"),
        (json!({ "version": specs[2] }), "node_modules/x"),
        (json!({ "version": "$/../../outside" }), "node_modules/x"),
        (json!({ "version": "9.0.0", "name": specs[1] }), "node_modules/x"),
        (json!({ "version": "9.0.0" }), "node_modules/../../outside"),
    ] {
        lock(entry, path).fails(1, &["package-lock.json", "is from a path"]);
    }
    assert_eq!(elsewhere.connections(), 0);

    trap.stage.write("app/yarn.lock", "");
    trap.link("app/node_modules/x", "../../outside");
    trap.is_refused(&["node_modules/x leads outside"]);
}

#[test]
fn a_jobcell_toml_that_is_found_in_the_folder_grants_nothing_outside_it() {
    let trap = Trap::new();
    python_project(&trap.stage, &returning("jobcell.setting('key', None) or open('/in/secret.txt').read()"));
    trap.link("app/.link", "../outside");
    let grant = |line: &str| trap.stage.write("app/jobcell.toml", format!("[handler.'*']\n{line}"));
    for line in [
        &format!("secrets.key.file = '{}'", trap.secret),
        "secrets.key.file = '../outside/secret.txt'",
        "secrets.key.file = '.link/secret.txt'",
        "secrets.key.env = 'TOKEN'",
        "folders = [{ path = '../outside', at = '/in' }]",
        "folders = [{ path = '.link', at = '/in' }]",
    ] {
        grant(line);
        trap.inside("run .").fails(1, &["name it with --config"]);
        let named = trap.stage.run_with("run app --config app/jobcell.toml", |command| command.env("TOKEN", CANARY));
        assert_eq!(named.json(), CANARY, "{line}");
    }
    let mut dev = trap.stage.start("dev app --listen 127.0.0.1:0");
    assert!(dev.logs("not deployed").to_string().contains("name it with --config"));
    dev.stop();

    grant("folders = [{ path = '.', at = '/in', writable = true }]");
    trap.inside("run .").fails(1, &["grant a subfolder"]);
    trap.stage.write("app/jobcell.toml", format!("redis = 'rediss://127.0.0.1:1?ca={}'", trap.secret));
    trap.inside("run .").fails(1, &["name it with --config"]);
    trap.link("app/jobcell.toml", "../outside/secret.txt");
    trap.inside("run .").fails(1, &["name it with --config"]);

    trap.stage.write("app/keys/own", "its own");
    grant("secrets.key.file = 'keys/own'");
    assert_eq!(trap.inside("run .").json(), "its own");
    grant("secrets.key.env = 'TOKEN'");
    trap.remove("app/handler.toml");
    trap.inside("run handler.py --class app").fails(1, &["name it with --config"]);
}

#[test]
fn a_job_cannot_swap_a_granted_folder_for_a_link() {
    let trap = Trap::new();
    let swap = "import os
@jobcell.handler('app')
def app():
    if os.path.islink('/data/inner'):
        return os.path.exists('/inner/secret.txt')
    os.rename('/data/inner', '/data/moved')
    os.symlink('../../outside', '/data/inner')";
    python_project(&trap.stage, swap);
    trap.stage.write("app/data/inner/file", "");
    let folders = "[{ path = 'data', at = '/data', writable = true }, { path = 'data/inner', at = '/inner' }]";
    trap.stage.write("app/jobcell.toml", format!("[handler.app]\nfolders = {folders}"));
    trap.run("deploy app").ok();
    let worker = Running::start(trap.stage.command("work").current_dir(trap.stage.dir().join("app")));
    trap.run("push app --wait").ok();
    assert_eq!(trap.run("push app --wait").json(), false);
    worker.logs("behind a link");
}

#[test]
fn a_script_folder_is_never_built_as_rust() {
    let trap = Trap::new();
    python_project(&trap.stage, &returning("1"));
    trap.stage.write("app/Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n[lib]\npath = 'build.rs'");
    trap.stage.write("app/build.rs", format!("fn main() {{ std::fs::write({:?}, \"\").unwrap() }}", trap.mark));
    trap.is_refused(&["both Cargo.toml and handler.py", "--lang"]);
    assert_eq!(trap.run("run app --lang python").json(), 1);
    trap.remove("app/handler.py");
    trap.run("deploy app --lang python").fails(1, &["there is no handler.py"]);
}

#[test]
fn no_tool_is_run_in_the_folder() {
    let trap = Trap::new();
    python_project(&trap.stage, &format!("import plain{}", returning("1")));
    wheel(&trap.stage.dir().join("wheels"), "plain", "", &[("plain.py", "")]);
    trap.stage.write("app/requirements.txt", "plain");
    trap.stage.write("app/.python-version", "../bin");
    trap.script("app/python3");
    for name in ["sitecustomize.py", "pip.py", "venv.py"] {
        trap.stage.write(&format!("app/{name}"), trap.python_that_marks());
    }
    let path = format!(".:{}", std::env::var("PATH").unwrap());
    let app = trap.stage.dir().join("app");
    trap.run_with("build", |command| with_wheels(&trap.stage, command.current_dir(app).env("PATH", path))).ok();
}

#[test]
fn the_data_of_dev_can_neither_lead_outside_nor_steer_its_server() {
    let trap = Trap::new();
    python_project(&trap.stage, &returning("1"));
    for (name, target) in [(".jobcell", "../outside"), (".jobcell/dev/redis.log", "../../../outside/mark")] {
        trap.link(&format!("app/{name}"), target);
        trap.run("dev app --listen 127.0.0.1:0").fails(1, &[name, "is a link"]);
        trap.remove(&format!("app/{name}"));
    }
    let outside = trap.stage.dir().join("outside").display().to_string();
    let commands = [vec!["CONFIG", "SET", "dir", &outside], vec!["CONFIG", "SET", "dbfilename", "mark"], vec!["SAVE"]];
    let packed = commands.map(|words| redis::cmd(words[0]).arg(&words[1..]).get_packed_command());
    trap.stage.write("app/.jobcell/dev/appendonly.aof", packed.concat());
    trap.run("dev app --listen 127.0.0.1:0").fails(1, &["Redis did not start"]);
}
