//! The context through which `maas` reaches a sandbox. A sandbox works without one, so a failure here only warns.

use super::folder::{self, Folder, Part};
use super::installation::{Installation, NAMESPACE};
use crate::contexts::{Context, Contexts};
use crate::term::{self, quoted};

pub fn save(installation: &Installation) {
    let Installation { folder, deployer, .. } = installation;
    let context = Context {
        url: Some(installation.url(Part::Server)),
        namespace: Some(NAMESPACE.into()),
        username: Some(deployer.username.into()),
        password_file: Some(deployer.password_file.clone()),
        ..Context::default()
    };
    edit(|all| all.put_sandbox(folder.path(), context));
}

pub fn forget(folder: &Folder) {
    if let Some(name) = Contexts::load().unwrap_or_default().of_sandbox(folder.path()) {
        edit(|all| all.remove(name));
    }
}

fn edit(change: impl FnOnce(&mut Contexts)) {
    let edited = Contexts::edit(|all| {
        change(all);
        Ok(())
    });
    if let Err(error) = edited {
        term::say(format_args!("warning: the context file stays as it was: {error:#}"));
    }
}

/// What a command needs in order to reach this sandbox, each with a space before it.
pub fn flags(installation: &Installation) -> String {
    let (Installation { folder, deployer, .. }, all) = (installation, Contexts::load().unwrap_or_default());
    match all.of_sandbox(folder.path()) {
        Some(name) if all.is_current(name) => String::new(),
        Some(name) => format!(" --context {}", quoted(name)),
        None => format!(
            " --url {} --username {} --password-file {} -n {NAMESPACE}",
            installation.url(Part::Server),
            deployer.username,
            folder::quoted(&deployer.password_file)
        ),
    }
}
