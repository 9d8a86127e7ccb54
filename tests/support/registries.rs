//! Packages of a test's own making, and a registry to serve them.

use std::path::Path;
use std::process::Command;

use super::{Value, Web, json};

/// Writes version 1 of a wheel into `folder`. `metadata` is any further lines of its METADATA.
pub fn wheel(folder: &Path, name: &str, metadata: &str, files: &[(&str, &str)]) {
    let info = |file| format!("{name}-1.dist-info/{file}");
    let mut all = json!({
        info("METADATA"): format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{metadata}"),
        info("WHEEL"): "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        info("RECORD"): "",
    });
    files.iter().for_each(|(path, text)| all[*path] = json!(text));
    let zip = "import json, sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], 'w') as z:\n  \
               for item in json.loads(sys.argv[2]).items(): z.writestr(*item)";
    std::fs::create_dir_all(folder).unwrap();
    let mut python = Command::new("python3");
    python.args(["-c", zip]).arg(folder.join(format!("{name}-1-py3-none-any.whl"))).arg(all.to_string());
    assert!(python.status().unwrap().success());
}

/// Serves packages, each given as its package.json and its index.js.
pub fn npm_registry(packages: Vec<(Value, &'static str)>) -> Web {
    Web::start(move |request| {
        let mut versions = json!({});
        for (package, code) in &packages {
            let (name, version) = (package["name"].as_str().unwrap(), package["version"].as_str().unwrap());
            let path = format!("/{name}/-/{name}-{version}.tgz");
            if request.path == path {
                return ("200 OK", tarball(&package.to_string(), code));
            } else if request.path == format!("/{name}") {
                versions[version] = package.clone();
                versions[version]["dist"] = json!({ "tarball": format!("http://{}{path}", request.headers["host"]) });
            }
        }
        let status = if versions == json!({}) { "404 Not Found" } else { "200 OK" };
        (status, json!({ "name": request.path[1..], "dist-tags": {}, "versions": versions }).to_string().into())
    })
}

fn tarball(package: &str, code: &str) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, text) in [("package/package.json", package), ("package/index.js", code)] {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}
