//! One of our own programs as a service.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use maas_sandbox::{Daemon, Progress, Service, ports};

pub struct Program {
    pub daemon: Daemon,
    pub file: PathBuf,
    pub arguments: Vec<OsString>,
    /// Its whole environment, so that no variable of the user's shell can point it at another system.
    pub settings: Vec<(&'static str, OsString)>,
    pub port: u16,
    /// Answers a GET with 200 once it is ready.
    pub probe: &'static str,
}

impl Service for Program {
    fn daemon(&self) -> Daemon {
        self.daemon.clone()
    }

    fn ports(&self) -> Vec<u16> {
        vec![self.port]
    }

    /// Includes the file's age, so that `up` after a build runs the new code.
    fn configuration(&self) -> String {
        let built = self.file.metadata().and_then(|file| file.modified()).ok();
        format!("{:?}\n", (&self.file, built, &self.arguments, &self.settings, self.port))
    }

    fn prepare(&self, _: Progress) -> maas_sandbox::Result<Command> {
        let mut command = Command::new(&self.file);
        command.args(&self.arguments).env_clear().envs(self.settings.iter().cloned());
        Ok(command)
    }

    fn is_ready(&self) -> bool {
        ports::answers_ok(self.port, self.probe, None)
    }
}
