//! Reading and writing the user's files.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use maas_api::read::{MAX_BODY_BYTES, decode_text};

/// Stands for standard input.
pub const STDIN: &str = "-";

pub fn name_of(path: &Path) -> String {
    if path == STDIN { "<stdin>".into() } else { path.display().to_string() }
}

pub fn read_text(path: &Path) -> Result<String> {
    read_text_within(path, MAX_BODY_BYTES)
}

pub fn read_text_within(path: &Path, max_bytes: usize) -> Result<String> {
    let read = || -> Result<String> {
        let source: Box<dyn Read> = if path == STDIN { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= max_bytes, "it is over the limit of {} MiB", max_bytes >> 20);
        Ok(decode_text(&bytes)?.into_owned())
    };
    read().with_context(|| format!("cannot read {}", name_of(path)))
}

/// Without the line break that an editor or `echo` adds.
pub fn read_password(path: &Path) -> Result<String> {
    let text = read_text(path)?;
    let password = text.trim_end_matches(['\r', '\n']);
    ensure!(!password.is_empty(), "{} is empty, and should hold a password", name_of(path));
    Ok(password.to_owned())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    Owner,
    /// Those of the file that is replaced, or else those that the umask allows.
    Usual,
}

/// Afterwards the file has all of the new text, or all of the old. A link to it stays a link.
pub fn write_whole(path: &Path, text: &str, readers: Readers) -> Result<()> {
    let write = || -> Result<()> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            // A pipe or a device must not be replaced.
            return Ok(fs::write(path, text)?);
        }
        let target: PathBuf = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().filter(|folder| folder.is_dir()).context("its folder does not exist")?;
        let mode = Permissions::from_mode(if readers == Readers::Owner { 0o600 } else { 0o666 });
        let mut partial = tempfile::Builder::new().prefix(".maas-").permissions(mode).tempfile_in(folder)?;
        if let Some(existing) = existing.filter(|_| readers == Readers::Usual) {
            partial.as_file().set_permissions(existing.permissions())?;
        }
        partial.as_file_mut().write_all(text.as_bytes())?;
        partial.as_file().sync_all()?;
        Ok(partial.persist(&target).map(drop).map_err(|failure| failure.error)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
