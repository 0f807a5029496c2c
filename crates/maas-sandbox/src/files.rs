//! Folders, locks and files that only their owner can read.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::unistd::Uid;
use rand::distr::{Alphanumeric, SampleString};

use crate::error::{Error, IoContext, Result};

/// Where downloads are kept. `MAAS_CACHE_DIR` overrides it.
pub fn cache_dir() -> Result<PathBuf> {
    match variable("MAAS_CACHE_DIR") {
        Some(dir) => std::path::absolute(&dir).doing("find", &dir),
        None => user_dir("XDG_CACHE_HOME", ".cache", "/var/cache"),
    }
}

/// Where data is kept between runs.
pub fn data_dir() -> Result<PathBuf> {
    user_dir("XDG_DATA_HOME", ".local/share", "/var/lib")
}

/// Root's folders are outside its home, which the user that runs PostgreSQL in its place cannot enter.
fn user_dir(xdg_variable: &str, under_home: &str, for_root: &str) -> Result<PathBuf> {
    let base = if Uid::effective().is_root() {
        Some(for_root.into())
    } else {
        let chosen = variable(xdg_variable).filter(|dir| dir.is_absolute());
        chosen.or_else(|| Some(std::env::home_dir()?.join(under_home)))
    };
    Ok(base.ok_or(Error::Setting { variable: "HOME", problem: "is not set: set it to your home folder" })?.join("maas"))
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Creates a folder and its parents, which others may pass through.
pub fn create_dir(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).doing("create", dir)
}

/// Creates a folder that only its owner can enter.
pub fn create_private_dir(dir: &Path) -> Result<()> {
    dir.parent().map(create_dir).transpose()?;
    DirBuilder::new().recursive(true).mode(0o700).create(dir).doing("create", dir)
}

/// Replaces the file in one step, so that no reader sees half of it.
pub fn write_private(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let partial = path.with_added_extension("partial");
    let mut file = open_private(&partial, OpenOptions::new().write(true).truncate(true))?;
    file.write_all(content.as_ref()).and_then(|()| fs::rename(&partial, path)).doing("write", path)
}

/// The secret in that file, which is generated on first use: 32 letters and digits.
pub fn secret(path: &Path) -> Result<String> {
    if !path.exists() {
        write_private(path, Alphanumeric.sample_string(&mut rand::rng(), 32))?;
    }
    Ok(fs::read_to_string(path).doing("read", path)?.trim().to_owned())
}

/// Waits for the lock, and holds it until the file is dropped.
pub fn lock(path: &Path) -> Result<File> {
    let file = open_private(path, OpenOptions::new().read(true).write(true))?;
    file.lock().doing("lock", path)?;
    Ok(file)
}

/// Removes a file, or a folder with all that it holds, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.doing("remove", path),
    }
}

pub(crate) fn open_private(path: &Path, options: &mut OpenOptions) -> Result<File> {
    options.create(true).mode(0o600).open(path).doing("open", path)
}

/// What a folder holds, sorted by name; nothing if it cannot be read.
pub(crate) fn entries(dir: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut found: Vec<_> = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    found.sort();
    found
}
