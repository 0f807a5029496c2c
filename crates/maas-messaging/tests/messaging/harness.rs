//! What the tests share: MaaS as processes, a root context on each transport, and an inbox.
#![allow(dead_code, reason = "each module uses a part")]

use std::fs::{self, File};
use std::net::TcpListener;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Weak};
use std::time::Duration;

use maas_client::accounts::{Account, Role};
use maas_client::instances::{KafkaCredential, KafkaEndpoint, Protocol, Registration};
use maas_client::isolation::Isolation;
use maas_client::{Client, Credentials, Secret};
use maas_messaging::{Builder, Config, Envelope, InProcess, Instance, Message, Messaging, Subscribed, Subscription};
use maas_sandbox::{ADMIN, Issuer, Kafka, Rabbit, Service, ZooKeeper, ports, testing};
use parking_lot::Mutex;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};

/// How long a test waits for what must happen. One that passes never waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);
const PASSWORD: &str = "messaging-secret-0123456789";

pub fn unique(prefix: &str) -> String {
    format!("{prefix}{:08x}", rand::random::<u32>())
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub async fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        sleep(Duration::from_millis(10)).await;
    }
}

pub async fn in_time<T>(what: &str, work: impl IntoFuture<Output = T>) -> T {
    timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}

/// Lets the test's tasks go on meanwhile.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap()
}

fn on_own_runtime(work: impl Future<Output = ()> + Send + 'static) -> std::thread::JoinHandle<()> {
    std::thread::spawn(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work))
}

/// One of the programs beside the test binary. It is killed when this is dropped.
pub struct Process {
    program: PathBuf,
    settings: Vec<(&'static str, String)>,
    log: PathBuf,
    pub port: u16,
    child: Mutex<Option<Child>>,
}

impl Process {
    async fn new(name: &str, dir: &Path, settings: &[(&'static str, &str)]) -> Self {
        let program = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name);
        let settings = settings.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        let process = Self { program, settings, log: dir.join(name), port: free_port(), child: Mutex::default() };
        process.start().await;
        process
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub async fn start(&self) {
        let log = File::options().create(true).append(true).open(&self.log).unwrap();
        let mut command = Command::new(&self.program);
        command.env_clear().envs(self.settings.clone()).env("HTTP_SERVER_BIND", format!("127.0.0.1:{}", self.port));
        command.current_dir(self.log.parent().unwrap());
        let child = command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn();
        let name = self.program.display();
        *self.child.lock() = Some(child.unwrap_or_else(|error| panic!("{name}: {error}; run cargo build --workspace")));
        eventually(&format!("{name} answers"), || {
            let ended = self.child.lock().as_mut().and_then(|child| child.try_wait().unwrap());
            assert!(ended.is_none(), "{name} ended at its start:\n{}", self.log());
            ports::answers_ok(self.port, "/health", None)
        })
        .await;
    }

    pub fn kill(&self) {
        if let Some(mut child) = self.child.lock().take() {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

struct Database {
    name: String,
    postgres: maas_sandbox::Postgres,
}

impl Database {
    async fn new() -> Self {
        let database = Self { name: unique("messaging_"), postgres: blocking(testing::postgres).await };
        execute(database.postgres.url("postgres"), format!("create database {}", database.name)).await;
        database
    }
}

async fn execute(url: String, sql: String) {
    let mut connection = PgConnection::connect(&url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
}

impl Drop for Database {
    fn drop(&mut self) {
        let sql = format!("drop database {} with (force)", self.name);
        on_own_runtime(execute(self.postgres.url("postgres"), sql)).join().ok();
    }
}

pub fn kafka(kafka: &Kafka) -> Registration {
    Registration::kafka("kafka", KafkaEndpoint::new(Protocol::Plaintext, vec![kafka.address()]))
}

/// The namespace gets a SCRAM user of its own, which a rotation replaces.
pub fn isolated_kafka(kafka: &Kafka) -> Registration {
    let mut endpoint = KafkaEndpoint::new(Protocol::SaslPlaintext, vec![kafka.scram_address()]);
    endpoint.admin = Some(KafkaCredential::scram(ADMIN, testing::PASSWORD));
    endpoint.isolation = Some(Isolation::Namespace { group_prefix: None });
    Registration::kafka("kafka", endpoint)
}

pub fn rabbit(rabbit: &Rabbit) -> Registration {
    Registration::rabbit("rabbit", rabbit.api_url(), rabbit.amqp_url(), ADMIN, testing::PASSWORD)
}

/// A server, the agent of one namespace and a bus. Dropping it removes all that they made.
pub struct Platform {
    pub namespace: String,
    pub server: Process,
    pub agent: Process,
    pub bus: Process,
    token: String,
    _issuing: oneshot::Sender<()>,
    _databases: [Database; 2],
    _dir: TempDir,
}

impl Platform {
    /// With the tests' Kafka and RabbitMQ. Tests that overlap get the same one, so they must not stop or rotate anything.
    pub async fn shared() -> Arc<Self> {
        static SHARED: tokio::sync::Mutex<Weak<Platform>> = tokio::sync::Mutex::const_new(Weak::new());
        let mut shared = SHARED.lock().await;
        if let Some(platform) = shared.upgrade() {
            return platform;
        }
        let platform = Self::with(&blocking(|| [kafka(&testing::kafka()), rabbit(&testing::rabbit())]).await).await;
        *shared = Arc::downgrade(&platform);
        platform
    }

    /// A test's own, with these brokers and the bus.
    pub async fn with(brokers: &[Registration]) -> Arc<Self> {
        let (dir, namespace) = (tempfile::tempdir().unwrap(), unique("shop-"));
        let issuer = Issuer::open(&dir.path().join("key"), free_port()).unwrap();
        let (issuer_url, token) = (issuer.url(), issuer.token(&namespace, "cart", Duration::from_secs(3600)).unwrap());
        let (issuing, ended) = oneshot::channel();
        on_own_runtime(async move {
            tokio::select! {
                outcome = issuer.serve() => outcome.unwrap(),
                _ = ended => {}
            }
        });

        let databases = [Database::new().await, Database::new().await];
        let [Database { name, postgres }, of_bus] = &databases;
        let (address, bus_url) = (postgres.address(), postgres.url(&of_bus.name));
        let no_token = dir.path().join("no-token").display().to_string();
        let server = [
            ("DB_POSTGRESQL_ADDRESS", address.as_str()),
            ("DB_POSTGRESQL_DATABASE", name),
            ("DB_POSTGRESQL_USERNAME", "postgres"),
            ("DB_POSTGRESQL_PASSWORD", "postgres"),
            ("DB_CIPHER_KEY", "messaging-key-0123456789abcdefgh"),
            ("DRIFT_MODE", "report"),
            ("M2M_ISSUER", &issuer_url),
            ("M2M_TOKEN_FILE", &no_token),
        ];
        let bus = [("DATABASE_URL", &*bus_url), ("AUTH_MASTER_BOOTSTRAP", "master"), ("AUTH_MASTER_TOKEN", PASSWORD)];
        let (server, bus) =
            tokio::join!(Process::new("maas-server", dir.path(), &server), Process::new("maas-bus", dir.path(), &bus));

        let password = Secret::from(PASSWORD);
        Client::builder(server.url()).build().unwrap().create_manager("manager", &password).await.unwrap();
        let manager = manager_at(&server);
        manager.create_account(&Account::new("agent", [Role::Agent], &namespace), &password).await.unwrap();
        for broker in brokers.iter().chain([&Registration::bus("bus", bus.url(), PASSWORD)]) {
            manager.register_instance(broker).await.unwrap();
        }
        let (server_url, folder) = (server.url(), dir.path().display().to_string());
        let agent = [
            ("MAAS_ENABLED", "true"),
            ("MAAS_INTERNAL_ADDRESS", &server_url),
            ("MAAS_AGENT_CREDENTIALS_USERNAME", "agent"),
            ("MAAS_AGENT_CREDENTIALS_PASSWORD", PASSWORD),
            ("MAAS_AGENT_CREDENTIALS_DIR", &folder),
            ("MICROSERVICE_NAMESPACE", &namespace),
            ("TENANT_SYNC_ENABLED", "false"),
            ("VERSION_SYNC_ENABLED", "false"),
            ("SYNC_TOKEN_FILE", &no_token),
            ("M2M_ISSUER", &issuer_url),
            ("M2M_TOKEN_FILE", &no_token),
        ];
        let agent = Process::new("maas-agent", dir.path(), &agent).await;
        Arc::new(Self { namespace, server, agent, bus, token, _issuing: issuing, _databases: databases, _dir: dir })
    }

    /// An application's: it calls the agent with a token.
    pub fn client(&self) -> Client {
        let token = Credentials::token(Secret::from(self.token.clone()));
        Client::builder(self.agent.url()).credentials(token).namespace(&self.namespace).build().unwrap()
    }

    pub fn manager(&self) -> Client {
        manager_at(&self.server)
    }

    /// Look-ups give new users when it returns. The old ones work for `grace`, or until [`Self::end_grace`].
    pub async fn rotate(&self, grace: Duration) {
        self.manager().start_rotation(&self.namespace, grace).await.unwrap();
    }

    pub async fn end_grace(&self) {
        self.manager().end_grace(&self.namespace).await.unwrap();
    }
}

fn manager_at(server: &Process) -> Client {
    Client::builder(server.url()).credentials(Credentials::basic("manager", PASSWORD)).build().unwrap()
}

impl Drop for Platform {
    fn drop(&mut self) {
        let (manager, namespace) = (self.manager(), self.namespace.clone());
        // The brokers outlive the tests, so their topics, vhosts and users must go.
        let clean = async move { drop(timeout(Duration::from_secs(20), manager.delete_namespace(&namespace)).await) };
        on_own_runtime(clean).join().ok();
    }
}

/// A broker that one test at a time may stop and start. It is stopped when this is dropped, so drop its platform first.
pub struct Own<S: Service> {
    service: Arc<S>,
    kind: maas_sandbox::Kind,
    _turn: File,
}

pub async fn own_kafka() -> Own<Kafka> {
    Own::take(maas_sandbox::Kind::Kafka, || testing::kafka_with(5, |kafka| kafka)).await
}

pub async fn own_rabbit() -> Own<Rabbit> {
    Own::take(maas_sandbox::Kind::Rabbit, || testing::rabbit_number(3)).await
}

pub async fn own_zookeeper() -> Own<ZooKeeper> {
    Own::take(maas_sandbox::Kind::ZooKeeper, || testing::zookeeper_number(2)).await
}

impl<S: Service + Send + Sync + 'static> Own<S> {
    async fn take(kind: maas_sandbox::Kind, start: fn() -> S) -> Self {
        blocking(move || {
            let turn = File::create(testing::postgres().dir.with_file_name(format!("own-{}.lock", kind.id()))).unwrap();
            turn.lock().unwrap();
            Self { service: Arc::new(start()), kind, _turn: turn }
        })
        .await
    }

    pub async fn stop(&self) {
        let daemon = self.service.daemon();
        blocking(move || daemon.down().unwrap()).await;
    }

    pub async fn start(&self) {
        let service = Arc::clone(&self.service);
        blocking(move || service.up(&|_| {}).unwrap()).await;
    }
}

impl<S: Service> Deref for Own<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.service
    }
}

impl<S: Service> Drop for Own<S> {
    fn drop(&mut self) {
        self.kind.down(self.service.daemon().dir()).ok();
    }
}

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

/// A subscription whose handler keeps what it gets.
pub struct Inbox {
    pub subscribed: Subscribed,
    pub received: mpsc::UnboundedReceiver<Envelope>,
}

impl Inbox {
    pub async fn of(messaging: &Messaging, subscription: Subscription) -> Self {
        let (sender, received) = mpsc::unbounded_channel();
        let handler = move |envelope| {
            sender.send(envelope).ok();
            std::future::ready(Ok(()))
        };
        Self { subscribed: messaging.subscribe(subscription, handler).await.unwrap(), received }
    }

    pub async fn next(&mut self) -> Envelope {
        in_time("a message", self.received.recv()).await.expect("the subscription has ended")
    }

    pub async fn next_text(&mut self) -> String {
        text(&self.next().await.message)
    }

    /// The payloads that come before the marker. What is not among them, and has the marker's key, is not coming.
    pub async fn until(&mut self, marker: &str) -> Vec<String> {
        let mut texts = Vec::new();
        loop {
            match self.next_text().await {
                text if text == marker => return texts,
                text => texts.push(text),
            }
        }
    }
}

pub fn text(message: &Message) -> String {
    String::from_utf8_lossy(message.payload()).into_owned()
}

/// All with one key, so that they keep their order whatever their topics.
pub async fn publish(messaging: &Messaging, topic: &str, text: &str) {
    messaging.publish(topic, Message::new(text.to_owned()).with_key("one")).await.unwrap();
}

/// The root's count of drops, after a message whose receipt nobody keeps.
pub async fn dropped_without_receipt(messaging: &Messaging, site: &Site, message: Message) -> u64 {
    drop(messaging.send(site.topic("a"), message).await.unwrap());
    messaging.flush().await;
    messaging.counts()[&site.root].dropped
}

/// A direct producer takes a moment to hear of another process's consumer.
pub async fn publish_once_found(messaging: &Messaging, topic: &str, message: Message) {
    let trying = async {
        loop {
            match messaging.publish(topic, message.clone()).await {
                Err(maas_messaging::Error::NoConsumer(_)) => sleep(Duration::from_millis(20)).await,
                outcome => return outcome.unwrap(),
            }
        }
    };
    in_time("a consumer", trying).await;
}
