//! Reads inputs, and writes an output whole or not at all.

use docc_sdfg::Escaped;
use docc_sdfg::json::{self, ReadError};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// In place of a path: standard input or output.
pub const STANDARD: &str = "-";

pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == STANDARD
}

/// What messages call a file.
pub fn name(path: &Path) -> String {
    if is_standard(path) { "<stdin>".into() } else { Escaped(&path.to_string_lossy()).to_string() }
}

pub fn read(path: &Path) -> Result<String, ReadError> {
    if is_standard(path) { json::load(io::stdin().lock()) } else { json::load(File::open(path)?) }
}

/// Renames a finished file over `path`, or over what that links to, keeping its permissions.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe must stay one.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fs::write(path, text);
    }
    let permissions = existing.map(|metadata| metadata.permissions());
    if permissions.as_ref().is_some_and(|permissions| permissions.readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let draft = path.with_file_name(format!(".docc-tool.{}.tmp", std::process::id()));
    let mut file = File::create_new(&draft)?;
    let finished = permissions
        .map_or(Ok(()), |permissions| file.set_permissions(permissions))
        .and_then(|()| file.write_all(text.as_bytes()))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&draft, &path));
    finished.inspect_err(|_| _ = fs::remove_file(&draft))
}
