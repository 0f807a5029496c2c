//! Checking the dependencies against `deny.toml`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::project::{Project, run};

const PROGRAM: &str = "cargo-deny";
const VERSION: &str = "0.19.0";

/// Advisories are left out, since they need the network.
pub fn check(project: &Project) -> Result<()> {
    run(project.command(program(project)?).args(["--locked", "check", "licenses", "bans", "sources"]))
}

/// The one on the PATH, or else a copy in the target folder.
fn program(project: &Project) -> Result<PathBuf> {
    if is_on_path(PROGRAM) {
        return Ok(PROGRAM.into());
    }
    let folder = project.target().join(format!("{PROGRAM}-{VERSION}"));
    let own_copy = folder.join("bin").join(PROGRAM);
    if own_copy.exists() {
        return Ok(own_copy);
    }
    if is_on_path("micromamba") {
        run(project
            .command("micromamba")
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge", "--prefix"])
            .arg(&folder)
            .arg(format!("{PROGRAM}={VERSION}")))?;
    } else {
        // This takes minutes. In a folder of its own, so that the workspace's build stays as it is.
        run(project
            .cargo("install")
            .env_remove("CARGO_TARGET_DIR")
            .args(["--locked", &format!("{PROGRAM}@{VERSION}"), "--root"])
            .arg(&folder))?;
    }
    Ok(own_copy)
}

fn is_on_path(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok_and(|output| output.status.success())
}
