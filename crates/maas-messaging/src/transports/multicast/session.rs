//! One root context's ZooKeeper session. A watch misses events while its connection is lost, so every loss ends the
//! session, and the next begins afresh.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::mpsc;
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};
use zookeeper_client::{
    self as zk, Acls, AddWatchMode, Client, CreateMode, EventType, PersistentWatcher, WatchedEvent,
};

use super::inbox::{Inboxes, Mark};
use super::{Settings, folder};
use crate::error::quoted;
use crate::transport::task::Backoff;
use crate::transport::{Promise, Root};
use crate::{Envelope, Error, Result};

pub enum Outgoing {
    Message { envelope: Envelope, data: Vec<u8>, outcome: Promise },
    Mark(Mark),
}

impl Outgoing {
    fn settle(self, result: Result<()>) {
        match self {
            Self::Message { envelope, outcome, .. } => outcome.settle_with(result, envelope),
            Self::Mark(mark) => drop(mark),
        }
    }
}

fn failure(error: zk::Error) -> Error {
    use zk::Error::{AuthFailed, BadArguments, InvalidAcl, NoAuth, NoChildrenForEphemerals, QuotaExceeded};
    match error {
        NoAuth | AuthFailed | InvalidAcl | BadArguments(_) | NoChildrenForEphemerals | QuotaExceeded => {
            Error::Refused(format!("ZooKeeper refused: {error}; set the property path to one that is open to all"))
        }
        zk::Error::Unimplemented => Error::Refused("ZooKeeper has no persistent watches; use 3.6 or later".into()),
        _ => Error::Unavailable(format!("ZooKeeper cannot be reached: {error}; check that its servers run")),
    }
}

pub struct Session {
    client: Client,
    watcher: PersistentWatcher,
    folder: String,
}

impl Session {
    pub async fn open(settings: &Settings, root: &Root) -> Result<Self> {
        let connector = Client::connector().with_session_timeout(settings.session_timeout).with_fail_eagerly();
        let client = connector.connect(&settings.servers).await;
        let client =
            client.map_err(|error| failure(error).within(format_args!("servers {}", quoted(&settings.servers))))?;
        let folder = folder::path(&settings.path, root.name());
        if client.check_stat(&folder).await.map_err(failure)?.is_none() {
            client.mkdir(&folder, &CreateMode::Persistent.with_acls(Acls::anyone_all())).await.map_err(failure)?;
        }
        let watcher = client.watch(&folder, AddWatchMode::PersistentRecursive).await.map_err(failure)?;
        Ok(Self { client, watcher, folder })
    }
}

/// Serves a root context through one session after another.
pub struct Keeper {
    pub settings: Arc<Settings>,
    pub root: Root,
    pub inboxes: Arc<Inboxes>,
    pub to_write: mpsc::Receiver<Outgoing>,
    pub to_catch_up: mpsc::Receiver<Mark>,
}

impl Keeper {
    pub async fn run(mut self, mut session: Session) {
        let mut backoff = Backoff::default();
        loop {
            let opened = Instant::now();
            self.serve(session).await;
            if opened.elapsed().as_secs() >= 1 {
                backoff = Backoff::default();
            }
            session = self.reopen(&mut backoff).await;
            info!(root = self.root.name(), "ZooKeeper is back");
            self.root.report_reconnected();
        }
    }

    async fn serve(&mut self, Session { client, mut watcher, folder }: Session) {
        let (lost, root) = (CancellationToken::new(), &self.root);
        let live = Live { client, folder, root, settings: &self.settings, inboxes: &self.inboxes };
        let reading = async {
            let Err(cause) = live.read(&mut watcher, &mut self.to_catch_up).await;
            warn!(root = root.name(), %cause, "lost ZooKeeper, and will connect again");
            lost.cancel();
        };
        tokio::join!(reading, live.write(&mut self.to_write, &lost));
    }

    /// Meanwhile sends fail, and nobody waits for news.
    async fn reopen(&mut self, backoff: &mut Backoff) -> Session {
        let opening = async {
            loop {
                backoff.pause().await;
                match Session::open(&self.settings, &self.root).await {
                    Ok(session) => return session,
                    Err(error @ Error::Refused(_)) => warn!(root = self.root.name(), %error, "cannot connect again"),
                    Err(error) => debug!(root = self.root.name(), %error, "cannot connect again"),
                }
            }
        };
        tokio::pin!(opening);
        loop {
            tokio::select! {
                session = &mut opening => return session,
                Some(refused) = self.to_write.recv() => refused.settle(Err(failure(zk::Error::ConnectionLoss))),
                Some(_) = self.to_catch_up.recv() => {}
            }
        }
    }
}

struct Live<'a> {
    client: Client,
    folder: String,
    root: &'a Root,
    settings: &'a Settings,
    inboxes: &'a Inboxes,
}

impl Live<'_> {
    /// Each write is waited for, also after a loss, so that none can land behind those of the next session.
    async fn write(&self, to_write: &mut mpsc::Receiver<Outgoing>, lost: &CancellationToken) {
        let options = CreateMode::PersistentSequential.with_acls(Acls::anyone_all());
        // The first trim is at once, since a publisher may not live to see a second.
        let (mut batch, mut next_trim, mut written) = (Vec::new(), Instant::now(), 0);
        loop {
            if next_trim <= Instant::now() || written >= folder::COST_BETWEEN_TRIMS {
                let trimming = folder::trim(&self.client, &self.folder, self.settings.retention);
                if let Some(Err(error)) = lost.run_until_cancelled(trimming).await {
                    warn!(root = self.root.name(), %error, "cannot delete old messages");
                }
                // At random, so that one participant spares the others the work.
                next_trim = Instant::now() + self.settings.retention.mul_f64(rand::random_range(0.5..=1.0));
                written = 0;
            }
            tokio::select! {
                biased;
                () = lost.cancelled() => return,
                1.. = to_write.recv_many(&mut batch, folder::AT_ONCE) => {}
                () = sleep_until(next_trim) => {}
            }
            let nodes: Vec<_> = batch.iter().map(|outgoing| self.node_of(outgoing)).collect();
            // The requests go out here, in order.
            let mut creations = Vec::new();
            for node in &nodes {
                creations.push(node.as_ref().map(|(prefix, data)| self.client.create(prefix, data, &options)));
                written += node.as_ref().map_or(0, |(_, data)| folder::cost(data.len()));
            }
            let mut results = Vec::new();
            for creation in creations {
                results.push(match creation {
                    Some(creation) => creation.await.map(drop).map_err(failure),
                    None => Ok(()),
                });
            }
            batch.drain(..).zip(results).for_each(|(outgoing, result)| outgoing.settle(result));
        }
    }

    fn node_of<'a>(&self, outgoing: &'a Outgoing) -> Option<(String, &'a [u8])> {
        let Outgoing::Message { data, .. } = outgoing else { return None };
        Some((folder::node_prefix(&self.folder, data), data))
    }

    async fn read(
        &self,
        watcher: &mut PersistentWatcher,
        to_catch_up: &mut mpsc::Receiver<Mark>,
    ) -> Result<std::convert::Infallible, zk::Error> {
        loop {
            let (mut marks, mut nodes) = (Vec::new(), Vec::new());
            tokio::select! {
                event = watcher.changed() => nodes.extend(self.new_node(event)?),
                // Its answer comes behind the event of every message that has been accepted.
                1.. = to_catch_up.recv_many(&mut marks, usize::MAX) => self.client.sync(&self.folder).await?,
            }
            while let Some(event) = unconstrained(watcher.changed()).now_or_never() {
                nodes.extend(self.new_node(event)?);
            }
            if !self.inboxes.is_empty() {
                self.fetch(&nodes).await?;
            }
        }
    }

    fn new_node(&self, event: WatchedEvent) -> Result<Option<String>, zk::Error> {
        match event.event_type {
            EventType::Session => Err(zk::Error::ConnectionLoss),
            EventType::NodeDeleted if event.path == self.folder => Err(zk::Error::NoNode),
            EventType::NodeCreated if folder::holds(&self.folder, &event.path) => Ok(Some(event.path)),
            _ => Ok(None),
        }
    }

    async fn fetch(&self, nodes: &[String]) -> Result<(), zk::Error> {
        let mut missed = 0;
        for some in nodes.chunks(folder::AT_ONCE) {
            for read in some.iter().map(|node| self.client.get_data(node)).collect::<Vec<_>>() {
                match read.await.map(|(data, _)| folder::decode(data)) {
                    Ok(Ok(envelope)) => self.inboxes.fan_out(&envelope, self.root),
                    Ok(Err(cause)) => self.root.report_lost(1, &cause),
                    Err(cause @ zk::Error::NoAuth) => self.root.report_lost(1, &cause),
                    Err(zk::Error::NoNode) => missed += 1,
                    Err(error) => return Err(error),
                }
            }
        }
        if missed > 0 {
            self.root.report_lost(missed, &"they were deleted before this process could read them");
            self.root.report_reconnected();
        }
        Ok(())
    }
}
