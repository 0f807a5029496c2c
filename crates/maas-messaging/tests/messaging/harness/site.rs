//! A root context on each transport.

use std::sync::Arc;
use std::time::Duration;

use maas_messaging::{Builder, Config, InProcess, Instance, Messaging, Subscription};
use maas_sandbox::{Service, ZooKeeper, testing};

use super::{PATIENCE, Platform, blocking, unique};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Kafka,
    Rabbit,
    Bus,
    Direct,
    Multicast,
    InProcess,
}

impl Kind {
    pub fn id(self) -> &'static str {
        match self {
            Self::Kafka => "kafka",
            Self::Rabbit => "rabbit",
            Self::Bus => "bus",
            Self::Direct => "direct",
            Self::Multicast => "multicast",
            Self::InProcess => "in-process",
        }
    }

    pub fn needs_maas(self) -> bool {
        matches!(self, Self::Kafka | Self::Rabbit | Self::Bus)
    }

    pub fn needs_zookeeper(self) -> bool {
        matches!(self, Self::Direct | Self::Multicast)
    }
}

/// A root context that no other test uses, and what its transport needs. Each `Messaging` that it starts is as another
/// process on the same broker.
#[derive(Clone)]
pub struct Site {
    pub kind: Kind,
    pub root: String,
    pub platform: Option<Arc<Platform>>,
    /// As `host:port`.
    pub zookeeper: Option<String>,
    memory: InProcess,
}

impl Site {
    /// On the shared services.
    pub async fn new(kind: Kind) -> Self {
        Self::bare(kind).also(kind).await
    }

    pub fn on_platform(kind: Kind, platform: &Arc<Platform>) -> Self {
        Self { platform: Some(Arc::clone(platform)), ..Self::bare(kind) }
    }

    pub fn on_zookeeper(kind: Kind, zookeeper: &ZooKeeper) -> Self {
        Self { zookeeper: Some(format!("127.0.0.1:{}", zookeeper.ports()[0])), ..Self::bare(kind) }
    }

    fn bare(kind: Kind) -> Self {
        Self { kind, root: unique("f"), platform: None, zookeeper: None, memory: InProcess::default() }
    }

    /// Adds the shared services that another kind needs, so that the root can move there.
    pub async fn also(mut self, kind: Kind) -> Self {
        if kind.needs_maas() && self.platform.is_none() {
            self.platform = Some(Platform::shared().await);
        }
        if kind.needs_zookeeper() && self.zookeeper.is_none() {
            self.zookeeper = Self::on_zookeeper(kind, &blocking(testing::zookeeper).await).zookeeper;
        }
        self
    }

    /// `<root>/<rest>`, as a topic or a pattern.
    pub fn topic(&self, rest: &str) -> String {
        format!("{}/{rest}", self.root)
    }

    pub fn to(&self, rest: &str) -> Subscription {
        Subscription::to(self.topic(rest))
    }

    pub fn instance(&self) -> Instance {
        self.instance_of(self.kind)
    }

    /// With several partitions or connections where the transport has them, so that order is not a given.
    pub fn partitioned(&self) -> Instance {
        match self.kind {
            Kind::Kafka => self.instance().property("partitions", 4),
            Kind::Direct => self.instance().property("connectionPoolSz", 3),
            _ => self.instance(),
        }
    }

    pub fn instance_of(&self, kind: Kind) -> Instance {
        let instance = match kind {
            Kind::Multicast => self.multicast("main"),
            Kind::Direct => Instance::new("main", "direct").property("host", "127.0.0.1"),
            _ => Instance::new("main", kind.id()),
        };
        instance.root(&self.root)
    }

    fn multicast(&self, name: &str) -> Instance {
        let servers = self.zookeeper.clone().expect("this site has no ZooKeeper");
        Instance::new(name, "multicast").property("servers", servers).property("path", format!("/test-{}", self.root))
    }

    pub fn config(&self) -> Config {
        self.config_with(self.instance())
    }

    /// With the multicast transport that the direct one needs beside it.
    pub fn config_with(&self, instance: Instance) -> Config {
        let config = Config::new().with(instance).linger(Duration::ZERO);
        let is_needed = self.zookeeper.is_some() && self.kind != Kind::Multicast;
        if is_needed { config.with(self.multicast("discovery")) } else { config }
    }

    pub fn builder(&self) -> Builder {
        let memory = self.memory.clone();
        let builder = Messaging::builder().timeout(PATIENCE).transport("in-process", move |_| Ok(memory.clone()));
        match &self.platform {
            Some(platform) => builder.client(platform.client()),
            None => builder,
        }
    }

    pub async fn start(&self) -> Messaging {
        self.start_with(self.instance()).await
    }

    pub async fn start_with(&self, instance: Instance) -> Messaging {
        self.builder().start(self.config_with(instance)).await.unwrap()
    }
}
