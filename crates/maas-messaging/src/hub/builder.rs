use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;

use super::{Hub, Messaging};
use crate::error::quoted;
use crate::transport::root::OnUndelivered;
use crate::transport::{Properties, Transport};
use crate::{Config, Envelope, Error, Instance, Result, transports};

type Factory = Box<dyn Fn(&mut Properties) -> Result<Arc<dyn Transport>> + Send + Sync>;

/// The settings of a [`Messaging`] that no configuration changes.
#[must_use]
pub struct Builder {
    own_kinds: BTreeMap<String, Factory>,
    pub(super) environment: Environment,
    pub(super) timeout: Duration,
    pub(super) drain_timeout: Duration,
    pub(super) on_undelivered: Option<OnUndelivered>,
}

/// What the built-in transports need beside their properties.
#[derive(Default)]
pub(crate) struct Environment {
    pub hub: Weak<Hub>,
    #[cfg(any(feature = "kafka", feature = "rabbit", feature = "bus"))]
    pub client: Option<maas_client::Client>,
    #[cfg(feature = "direct")]
    pub direct: crate::direct::Commons,
}

impl Builder {
    pub(super) fn new() -> Self {
        Self {
            own_kinds: BTreeMap::new(),
            environment: Environment::default(),
            timeout: Duration::from_secs(30),
            drain_timeout: Duration::from_secs(600),
            on_undelivered: None,
        }
    }

    /// The client of the namespace's agent, through which Kafka, RabbitMQ and the bus are found. Its
    /// [namespace](maas_client::ClientBuilder::namespace) is that of the classifiers, unless a property says otherwise.
    #[cfg(any(feature = "kafka", feature = "rabbit", feature = "bus"))]
    pub fn client(mut self, client: maas_client::Client) -> Self {
        self.environment.client = Some(client);
        self
    }

    /// Adds a kind of transport, or replaces a built-in one. `create` reads the properties, and does not connect.
    pub fn transport<T: Transport>(
        mut self,
        kind: impl Into<String>,
        create: impl Fn(&mut Properties) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        self.own_kinds.insert(kind.into(), Box::new(move |properties| Ok(Arc::new(create(properties)?))));
        self
    }

    /// Adds a scheduler, which the direct transport's properties can then name.
    #[cfg(feature = "direct")]
    pub fn scheduler(mut self, name: impl Into<String>, scheduler: impl crate::direct::Scheduler) -> Self {
        self.environment.direct.schedulers.insert(name.into(), Arc::new(scheduler));
        self
    }

    /// How long a publish, and each step of binding, subscribing and stopping, may take: 30 s by default, a day at most.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(Duration::from_secs(86_400)), ..self }
    }

    /// How long a subscription may take to finish what a root left on its old transport: ten minutes by default.
    pub fn drain_timeout(self, drain_timeout: Duration) -> Self {
        Self { drain_timeout, ..self }
    }

    /// Gets each message that the direct or multicast transport took and then could not deliver. It must not block.
    /// With or without it, they are [counted](Messaging::counts) and logged.
    pub fn on_undelivered(self, callback: impl Fn(Envelope, &Error) + Send + Sync + 'static) -> Self {
        Self { on_undelivered: Some(Arc::new(callback)), ..self }
    }

    /// Binds every root context. It fails if one of them cannot be reached.
    pub async fn start(mut self, config: Config) -> Result<Messaging> {
        let messaging = Messaging(Arc::new_cyclic(|hub| {
            self.environment.hub = hub.clone();
            let (roots, state, retirements, closed) = Default::default();
            Hub { settings: self, routes: ArcSwapOption::new(Some(Arc::default())), roots, state, retirements, closed }
        }));
        messaging.reconfigure(config).await?;
        Ok(messaging)
    }

    pub(super) fn create(&self, instance: &Instance) -> Result<Arc<dyn Transport>> {
        let (kind, mut properties) = (instance.kind.as_str(), Properties::new(instance.properties.clone()));
        let created = match self.own_kinds.get(kind) {
            Some(create) => Some(create(&mut properties)),
            None => transports::create(kind, &mut properties, &self.environment),
        };
        let transport = created.ok_or_else(|| self.unknown(kind))??;
        properties.refuse_unknown().map(|()| transport)
    }

    fn unknown(&self, kind: &str) -> Error {
        if transports::KINDS.contains(&kind) {
            return Error::Config(format!(
                "the kind {kind} is not compiled in; turn on that feature of maas-messaging"
            ));
        }
        let kinds: Vec<&str> = transports::KINDS.into_iter().chain(self.own_kinds.keys().map(String::as_str)).collect();
        Error::Config(format!("the kind {} is unknown; use one of {}", quoted(kind), kinds.join(", ")))
    }
}
