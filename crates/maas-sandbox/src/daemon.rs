//! A process that outlives its starter and is found again through its folder.
//!
//! A process id alone proves nothing: after a crash or a reboot it may be a stranger's. So the process is given a
//! locked file as its standard input. The kernel releases that lock when the process ends, however it ends, and the
//! id is trusted only while the lock is held.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::error::{Error, IoContext, Result, last_lines};
use crate::files;

const START_TIMEOUT: Duration = Duration::from_secs(180);
const STOP_TIMEOUT: Duration = Duration::from_secs(40);

#[derive(Debug, Clone)]
pub struct Daemon {
    name: &'static str,
    dir: PathBuf,
    stop_signal: Signal,
}

impl Daemon {
    pub fn new(name: &'static str, dir: impl Into<PathBuf>) -> Self {
        Self { name, dir: dir.into(), stop_signal: Signal::SIGTERM }
    }

    pub(crate) fn stopped_by(self, stop_signal: Signal) -> Self {
        Self { stop_signal, ..self }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn log(&self) -> PathBuf {
        self.dir.join("log")
    }

    pub fn is_running(&self) -> bool {
        File::open(self.dir.join("alive"))
            .is_ok_and(|alive| matches!(alive.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// The id of the process, while it runs.
    pub fn pid(&self) -> Option<i32> {
        let recorded = fs::read_to_string(self.dir.join("pid")).ok()?.trim().parse().ok()?;
        (recorded > 1 && self.is_running()).then_some(recorded)
    }

    /// Returns once the process is gone. Its data stays.
    pub fn down(&self) -> Result<()> {
        if !self.dir.exists() {
            return Ok(());
        }
        let _turn = self.take_turn()?;
        self.stop()
    }

    /// Those who start or stop one daemon do so one at a time.
    pub(crate) fn take_turn(&self) -> Result<File> {
        files::create_private_dir(&self.dir)?;
        files::lock(&self.dir.join("lock"))
    }

    pub(crate) fn spawn(&self, mut command: Command) -> Result<()> {
        let (pid_file, log) = (self.dir.join("pid"), self.log());
        files::remove(&pid_file)?;
        if log.exists() {
            fs::rename(&log, self.dir.join("log.previous")).doing("rename", &log)?;
        }
        let output = files::open_private(&log, OpenOptions::new().append(true))?;
        // A pipe that we inherited and passed on would keep its reader waiting for as long as the daemon runs.
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
        let mut child = command
            .current_dir(&self.dir)
            .stdin(files::lock(&self.dir.join("alive"))?)
            .stdout(output.try_clone().doing("open", &log)?)
            .stderr(output)
            .process_group(0)
            .spawn()
            .doing("run", Path::new(command.get_program()))?;
        files::write_private(&pid_file, format!("{}\n", child.id()))?;
        thread::spawn(move || child.wait());
        Ok(())
    }

    pub(crate) fn wait_until_ready(&self, is_ready: impl Fn() -> bool) -> Result<()> {
        let settled = within(START_TIMEOUT, || !self.is_running() || is_ready());
        let problem = match (self.is_running(), settled) {
            (true, true) => return Ok(()),
            (true, false) => "does not answer",
            (false, _) => "ended while starting",
        };
        let tail = last_lines(&fs::read(self.log()).unwrap_or_default());
        Err(Error::NotStarted { service: self.name, problem, log: self.log(), tail })
    }

    pub(crate) fn stop(&self) -> Result<()> {
        for signal in [self.stop_signal, Signal::SIGKILL] {
            if let Some(pid) = self.pid().map(Pid::from_raw) {
                // A frozen process acts on the signal only once it continues. One that has just ended needs neither.
                let _ = kill(pid, signal).and_then(|()| kill(pid, Signal::SIGCONT));
            }
            if within(STOP_TIMEOUT, || !self.is_running()) {
                return files::remove(&self.dir.join("pid"));
            }
        }
        Err(Error::NotStopped { service: self.name, dir: self.dir.clone() })
    }
}

fn within(limit: Duration, condition: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(50));
    }
    true
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::unix::process::ExitStatusExt;

    use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};

    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn a_frozen_process_is_stopped() {
        let dir = tempfile::tempdir().unwrap();
        let daemon = Daemon::new("sleep", dir.path());
        daemon.spawn(shell("exec sleep 60")).unwrap();
        kill(Pid::from_raw(daemon.pid().unwrap()), Signal::SIGSTOP).unwrap();

        daemon.down().unwrap();
        assert_eq!(daemon.pid(), None);
    }

    #[test]
    fn a_stale_pid_file_spares_the_process_that_has_the_id_now() {
        let dir = tempfile::tempdir().unwrap();
        let daemon = Daemon::new("true", dir.path());
        daemon.spawn(shell("true")).unwrap();
        assert!(within(STOP_TIMEOUT, || !daemon.is_running()));
        let mut stranger = shell("exec sleep 60").spawn().unwrap();
        fs::write(dir.path().join("pid"), stranger.id().to_string()).unwrap();

        daemon.down().unwrap();
        stranger.kill().unwrap();
        assert_eq!(stranger.wait().unwrap().signal(), Some(Signal::SIGKILL as i32));
    }

    #[test]
    fn a_failed_start_shows_the_end_of_the_log() {
        let dir = tempfile::tempdir().unwrap();
        let daemon = Daemon::new("broker", dir.path());
        daemon.spawn(shell("echo the disk is full >&2")).unwrap();

        let message = daemon.wait_until_ready(|| false).unwrap_err().to_string();
        assert!(message.starts_with("broker ended while starting") && message.ends_with("the disk is full"));
    }

    #[test]
    fn an_inherited_pipe_is_not_passed_on() {
        let (reader, writer) = std::io::pipe().unwrap();
        fcntl(&writer, FcntlArg::F_SETFD(FdFlag::empty())).unwrap();
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        let dir = tempfile::tempdir().unwrap();
        let daemon = Daemon::new("sleep", dir.path());
        daemon.spawn(shell("exec sleep 600")).unwrap();
        drop(writer);

        let closed = within(STOP_TIMEOUT, || (&reader).read(&mut [0]).is_ok());
        daemon.down().unwrap();
        assert!(closed);
    }
}
