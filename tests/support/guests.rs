//! Components for tests, each built once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use super::process::{self, jobcell};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// What `jobcell build` makes of the project with this name in tests/guests or examples.
pub fn guest(name: &str) -> String {
    type Built = Arc<OnceLock<String>>;
    static BUILT: LazyLock<Mutex<HashMap<String, Built>>> = LazyLock::new(Mutex::default);
    let built = BUILT.lock().unwrap().entry(name.to_owned()).or_default().clone();
    let build = || {
        let dirs = ["tests/guests", "examples"].map(|parent| repository().join(parent).join(name));
        let dir = dirs.iter().find(|dir| dir.exists()).expect("no such guest");
        process::finish(jobcell().arg("build").arg(dir)).ok().trim().to_owned()
    };
    built.get_or_init(build).clone()
}

/// A core module in which each of `size` nested loops must carry each of `size` locals.
pub fn slow_to_compile(name: &str, size: usize) -> String {
    let [locals, loops, ends] = ["i32 ", "loop ", "local.get 0 br_if 0 end "].map(|text| text.repeat(size));
    let work: String = (0..size).map(|n| format!("(local.set {n} (i32.load (local.get {n})))")).collect();
    let handle = "(func $handle (type $handle) i32.const 0)";
    format!("(memory $memory 1) {handle} (func (export \"{name}\") (local {locals}) {loops} {work} {ends})")
}

/// A component around `core`, the fields of a core module that defines `$memory` and `$handle`.
pub fn wat_guest(dir: &Path, name: &str, core: &str) -> PathBuf {
    let path = dir.join(format!("{name}.wasm"));
    let text = include_str!("../guests/frame.wat").replace(";; FIELDS", core);
    std::fs::write(&path, wat::parse_str(text).unwrap()).unwrap();
    path
}
