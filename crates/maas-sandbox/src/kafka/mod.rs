//! Kafka in KRaft mode: one node, or several that share the controller of the first.

mod connect;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use self::connect::Connect;
pub(crate) use self::connect::daemon as connect_daemon;
use crate::daemon::Daemon;
use crate::error::Result;
use crate::install::run;
use crate::java::{Jars, Product};
use crate::service::{Progress, Service};
use crate::{ADMIN, files, ports, version};

const JARS: Product =
    Product { title: "Kafka", folder: "kafka", default_version: "4.1.1", pom: include_str!("pom.xml") };

/// Listens on `port` (plain text), `port + 1` (SCRAM-SHA-512, as [`ADMIN`]) and `port + 2` (controller).
#[derive(Clone)]
pub struct Kafka {
    pub dir: PathBuf,
    pub port: u16,
    /// Set when the data is first created.
    pub password: String,
    /// The `port` of the node that is the controller.
    first_node_port: u16,
    properties: BTreeMap<String, String>,
}

pub(crate) fn daemon(dir: &Path) -> Daemon {
    Daemon::new("Kafka", dir)
}

impl Kafka {
    pub const PORTS: u16 = 3;

    /// A cluster of one node, whose id is 1.
    pub fn new(dir: impl Into<PathBuf>, port: u16, password: impl Into<String>) -> Self {
        Self::node(dir.into(), port, password.into(), port)
            .with_property("node.id", "1")
            .with_property("process.roles", "broker,controller")
            .with_listener("CONTROLLER", "PLAINTEXT", port + 2)
    }

    /// A further broker in the cluster of the node on `first_node_port`. Start it after that one, and stop it before.
    pub fn joining(
        first_node_port: u16,
        node_id: u16,
        dir: impl Into<PathBuf>,
        port: u16,
        password: impl Into<String>,
    ) -> Self {
        Self::node(dir.into(), port, password.into(), first_node_port)
            .with_property("node.id", node_id.to_string())
            .with_property("process.roles", "broker")
            .appending("listener.security.protocol.map", "CONTROLLER:PLAINTEXT")
    }

    fn node(dir: PathBuf, port: u16, password: String, first_node_port: u16) -> Self {
        let properties = [
            ("controller.quorum.voters", format!("1@127.0.0.1:{}", first_node_port + 2).as_str()),
            ("controller.listener.names", "CONTROLLER"),
            ("sasl.enabled.mechanisms", "SCRAM-SHA-512"),
            (
                "listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config",
                "org.apache.kafka.common.security.scram.ScramLoginModule required;",
            ),
            ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
            ("super.users", "User:admin;User:ANONYMOUS"),
            // Relative to the service's folder: a properties file cannot hold every path as it is.
            ("log.dirs", "data"),
            ("auto.create.topics.enable", "false"),
            ("offsets.topic.replication.factor", "1"),
            ("offsets.topic.num.partitions", "1"),
            ("transaction.state.log.replication.factor", "1"),
            ("transaction.state.log.min.isr", "1"),
            ("group.initial.rebalance.delay.ms", "0"),
            ("log.index.size.max.bytes", "65536"),
        ]
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
        Self { dir, port, password, first_node_port, properties: properties.into() }
            .with_listener("PLAINTEXT", "PLAINTEXT", port)
            .with_listener("SASL_PLAINTEXT", "SASL_PLAINTEXT", port + 1)
    }

    /// Adds or replaces a line of `server.properties`.
    pub fn with_property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(key.into(), value.into());
        self
    }

    /// Adds a listener on loopback, such as `("TLS", "SSL", port)`.
    pub fn with_listener(self, name: &str, protocol: &str, port: u16) -> Self {
        self.appending("listeners", &format!("{name}://127.0.0.1:{port}"))
            .appending("listener.security.protocol.map", &format!("{name}:{protocol}"))
    }

    fn appending(self, key: &str, item: &str) -> Self {
        let list = self.properties.get(key).map_or_else(|| item.to_owned(), |list| format!("{list},{item}"));
        self.with_property(key, list)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn scram_address(&self) -> String {
        format!("127.0.0.1:{}", self.port + 1)
    }

    fn format_storage(&self, mut java: Command) -> Result<()> {
        // Sixteen bytes in base64, the same on every node of a cluster.
        let cluster_id = format!("maas{:017}A", self.first_node_port);
        let login = format!("SCRAM-SHA-512=[name={ADMIN},password={}]", self.password);
        run(java
            .current_dir(&self.dir)
            .args(["-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", "format", "--ignore-formatted"])
            .args(["--config", "server.properties", "--cluster-id", &cluster_id, "--add-scram", &login]))
    }
}

impl Service for Kafka {
    fn daemon(&self) -> Daemon {
        daemon(&self.dir)
    }

    fn ports(&self) -> Vec<u16> {
        let listeners = self.properties.get("listeners").into_iter().flat_map(|list| list.split(','));
        listeners.filter_map(|listener| listener.rsplit(':').next()?.trim().parse().ok()).collect()
    }

    fn configuration(&self) -> String {
        self.properties.iter().map(|(key, value)| format!("{key}={value}\n")).collect()
    }

    fn prepare(&self, progress: Progress) -> Result<Command> {
        let jars = Jars::provide(&JARS, version::chosen(&self.dir).as_deref(), progress)?;
        files::write_private(&self.dir.join("server.properties"), self.configuration())?;
        if !self.dir.join("data/meta.properties").exists() {
            progress("formatting the storage");
            self.format_storage(jars.command())?;
        }
        let mut command = jars.command();
        command.args(["kafka.Kafka", "server.properties"]);
        Ok(command)
    }

    /// A broker opens its ports only once the controller has let it serve.
    fn is_ready(&self) -> bool {
        self.ports().into_iter().all(ports::accepts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn properties_replace_and_listeners_add() {
        let kafka = Kafka::new("/kafka", 9000, "secret")
            .with_property("auto.create.topics.enable", "true")
            .with_listener("TLS", "SSL", 9005);

        let configuration = kafka.configuration();
        let settings: Vec<_> = configuration.lines().filter(|line| line.starts_with("auto.create")).collect();
        assert_eq!(settings, ["auto.create.topics.enable=true"]);
        assert!(configuration.contains("CONTROLLER:PLAINTEXT,TLS:SSL\n"));
        assert_eq!(kafka.ports(), [9000, 9001, 9002, 9005]);
    }
}
