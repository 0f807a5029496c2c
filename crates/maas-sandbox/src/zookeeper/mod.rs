//! One ZooKeeper server, for the messaging library's multicast transport.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::daemon::Daemon;
use crate::error::Result;
use crate::java::{Jars, Product};
use crate::service::{Progress, Service};
use crate::{files, ports, version};

const JARS: Product =
    Product { title: "ZooKeeper", folder: "zookeeper", default_version: "3.9.4", pom: include_str!("pom.xml") };

/// Listens on `port` only, without a login.
#[derive(Clone)]
pub struct ZooKeeper {
    pub dir: PathBuf,
    pub port: u16,
}

pub(crate) fn daemon(dir: &Path) -> Daemon {
    Daemon::new("ZooKeeper", dir)
}

impl ZooKeeper {
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }
}

impl Service for ZooKeeper {
    fn daemon(&self) -> Daemon {
        daemon(&self.dir)
    }

    fn ports(&self) -> Vec<u16> {
        vec![self.port]
    }

    fn configuration(&self) -> String {
        let lines = [
            "clientPortAddress=127.0.0.1",
            &format!("clientPort={}", self.port),
            "dataDir=./data",
            "admin.enableServer=false",
            // Every client comes from the one address.
            "maxClientCnxns=0",
            "clientPortListenBacklog=1024",
            "tickTime=500",
            "maxSessionTimeout=60000",
            // In KiB. Each start begins a new log, which by default takes 64 MiB.
            "preAllocSize=1024",
            "autopurge.purgeInterval=1",
        ];
        lines.join("\n") + "\n"
    }

    fn prepare(&self, progress: Progress) -> Result<Command> {
        let jars = Jars::provide(&JARS, version::chosen(&self.dir).as_deref(), progress)?;
        files::write_private(&self.dir.join("zoo.cfg"), self.configuration())?;
        let mut command = jars.command_with_heap("256m");
        // This main class also starts the purge of old logs, and runs alone when no other server is listed.
        command.args(["-XX:TieredStopAtLevel=1", "org.apache.zookeeper.server.quorum.QuorumPeerMain", "./zoo.cfg"]);
        Ok(command)
    }

    /// Its port opens before it serves.
    fn is_ready(&self) -> bool {
        ports::first_line(self.port, "srvr").is_ok_and(|line| line.starts_with("Zookeeper version"))
    }
}
