//! The script's folder. No handle to it is kept, since a snapshot could not keep one.

use std::io;
use std::path::Path;

use rquickjs::{Ctx, Exception};

use crate::wasi::filesystem::preopens::get_directories;
use crate::wasi::filesystem::types::{Descriptor, DescriptorFlags, DescriptorType, OpenFlags, PathFlags};

const ROOT: &str = "/jobcell";

crate::define! {
    "readText" => read_text_for_js,
    "isFile" => |path: String| matches!(is_folder(Path::new(&path)), Ok(false)),
}

fn locate(path: &Path) -> io::Result<(Descriptor, &str)> {
    let within = path.strip_prefix(ROOT).ok().and_then(Path::to_str);
    let root = within.and_then(|_| get_directories().into_iter().rfind(|(_, name)| name == ROOT));
    root.map(|(root, _)| root).zip(within).ok_or_else(not_found)
}

fn not_found() -> io::Error {
    io::ErrorKind::NotFound.into()
}

pub fn is_folder(path: &Path) -> io::Result<bool> {
    let (root, within) = locate(path)?;
    let about = root.stat_at(PathFlags::empty(), within).map_err(|_| not_found())?;
    Ok(about.type_ == DescriptorType::Directory)
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (root, within) = locate(path)?;
    let file = root.open_at(PathFlags::empty(), within, OpenFlags::empty(), DescriptorFlags::READ);
    let (file, mut bytes) = (file.map_err(|_| not_found())?, Vec::new());
    loop {
        let (chunk, is_last) = file.read(u64::MAX, bytes.len() as u64).map_err(|_| not_found())?;
        if bytes.is_empty() {
            bytes = chunk
        } else {
            bytes.extend(chunk)
        }
        if is_last {
            return Ok(bytes);
        }
    }
}

pub fn read_text(path: &Path) -> io::Result<String> {
    let text = String::from_utf8(read(path)?);
    let text =
        text.map_err(|_| io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

fn read_text_for_js(ctx: Ctx, path: String) -> rquickjs::Result<String> {
    read_text(Path::new(&path)).map_err(|error| Exception::throw_message(&ctx, &format!("cannot read {path}: {error}")))
}
