//! What tests need from npm, and a plain HTTP client.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::repository;

/// tests/node, with its packages installed.
pub fn node_tools() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = repository().join("tests/node");
        assert!(Command::new("npm").args(["ci", "--silent"]).current_dir(&folder).status().unwrap().success());
        folder
    });
    &FOLDER
}

/// Sends `request`, which is a method, a path and any header lines. Returns the status and the whole response.
pub fn http(address: &str, request: &str, body: &str) -> (u16, String) {
    let (first, headers) = request.split_once('\n').unwrap_or((request, ""));
    let host = if headers.contains("Host:") { String::new() } else { format!("Host: {address}\n") };
    let head = format!("{first} HTTP/1.0\n{host}Content-Length: {}\n{headers}", body.len());
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "{}\r\n\r\n{body}", head.trim_end().replace('\n', "\r\n")).unwrap();
    stream.read_to_string(&mut response).unwrap();
    (response[9..12].parse().unwrap(), response)
}
