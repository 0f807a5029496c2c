//! The producer of one root context: which consumers there are, and which of them gets each message.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};
use tracing::warn;

use super::advert::Advert;
use super::lane::{Batch, places_of};
use super::link::Link;
use super::settings::Settings;
use super::{Candidate, Picker, Scheduler};
use crate::transport::Root;
use crate::{Envelope, Error, Matcher, Pattern, Result, Topic};

/// For so long after its start, a producer that knows no consumer waits for answers to its discover.
const DISCOVERY_GRACE: Duration = Duration::from_secs(2);
const MOST_PEERS: usize = 10_000;
const MOST_PICKERS: usize = 1_024;

pub struct Router {
    pub root: Root,
    pub settings: Arc<Settings>,
    /// The places taken in the downstream queue, which all links share.
    pub queued: AtomicUsize,
    /// Held while a link hands its messages to others, when a flush would find them in no queue. Take it before `state`.
    pub rescheduling: Mutex<()>,
    state: Mutex<State>,
    started: Instant,
    learnt: Notify,
}

struct State {
    /// Those that have left stay for a while too, so that an older advert cannot bring them back.
    peers: BTreeMap<String, Peer>,
    /// Links that have been ended, and may still hold messages.
    ending: Vec<Weak<Link>>,
    scheduler: Arc<dyn Scheduler>,
    /// Made on first use after a change.
    table: Option<Table>,
    closed: bool,
}

struct Peer {
    advert: Advert,
    heard: Instant,
    /// `None` once it has left.
    link: Option<Arc<Link>>,
}

/// The consumers that take traffic.
struct Table {
    consumers: Vec<(Candidate, Arc<Link>)>,
    matcher: Matcher<usize>,
    /// A picker for each set of consumers, so that topics which share them also share a rotation.
    choices: Vec<(Vec<usize>, Option<Picker>)>,
    choice_of_set: HashMap<Vec<usize>, usize>,
    last: Option<(Topic, usize)>,
}

impl Router {
    pub fn new(root: Root, settings: Arc<Settings>, scheduler: Arc<dyn Scheduler>) -> Arc<Self> {
        let state =
            Mutex::new(State { peers: BTreeMap::new(), ending: Vec::new(), scheduler, table: None, closed: false });
        Arc::new(Self {
            root,
            settings,
            queued: AtomicUsize::new(0),
            rescheduling: Mutex::default(),
            state,
            started: Instant::now(),
            learnt: Notify::new(),
        })
    }

    pub fn route(&self, envelope: &Envelope) -> Result<()> {
        self.route_within(envelope, self.settings.downstream_size)
    }

    fn route_within(&self, envelope: &Envelope, queue_size: usize) -> Result<()> {
        let mut state = self.state.lock();
        let State { peers, scheduler, table, closed: false, .. } = &mut *state else { return Err(Error::Closed) };
        let table = table.get_or_insert_with(|| Table::of(peers));
        let choice = table.choice_for(&envelope.topic);
        let (consumers, (members, picker)) = (&table.consumers, &mut table.choices[choice]);
        if members.is_empty() {
            return Err(Error::NoConsumer(envelope.topic.to_string()));
        }
        let copies = if envelope.message.is_broadcast() { members.len() } else { 1 };
        let (queued, places) = (self.queued.load(Relaxed), places_of(envelope));
        // An empty queue takes any message, however large.
        if queued > 0 && queued.saturating_add(copies * places) > queue_size {
            consumers.iter().for_each(|(_, link)| link.hurry());
            return Err(Error::QueueFull(self.root.name().to_owned()));
        }
        let chosen = if envelope.message.is_broadcast() {
            &members[..]
        } else {
            let candidates = || members.iter().map(|member| consumers[*member].0.clone()).collect::<Vec<_>>();
            let place = picker.get_or_insert_with(|| scheduler.picker(&candidates()))(envelope)?;
            let astray =
                || Error::Refused(format!("the scheduler picked place {place} among {} consumers", members.len()));
            std::slice::from_ref(members.get(place).ok_or_else(astray)?)
        };
        self.queued.fetch_add(copies * places, Relaxed);
        chosen.iter().for_each(|member| consumers[*member].1.push(envelope, places));
        Ok(())
    }

    /// A broadcast is for all, so it cannot go with the first answer to the discover.
    pub async fn await_all_answers(&self) {
        if Instant::now() < self.end_of_grace() {
            sleep_until(self.end_of_grace()).await;
        }
    }

    fn end_of_grace(&self) -> Instant {
        self.started + DISCOVERY_GRACE.min(self.root.timeout())
    }

    pub async fn route_once_discovered(&self, envelope: &Envelope, mut error: Error) -> Result<()> {
        let deadline = self.end_of_grace();
        while matches!(error, Error::NoConsumer(_)) && Instant::now() < deadline {
            let learnt = self.learnt.notified();
            match self.route(envelope) {
                Err(again @ Error::NoConsumer(_)) => error = again,
                outcome => return outcome,
            }
            timeout_at(deadline, learnt).await.ok();
        }
        Err(error)
    }

    /// Messages that a link could not send. They were taken once, so a full queue does not refuse them.
    pub fn reschedule(&self, mut unsent: Batch) {
        // A flush learns of it only once they are in their new queues.
        let _flushes = std::mem::take(&mut unsent.flushes);
        for envelope in unsent.into_envelopes() {
            let outcome = if envelope.message.is_broadcast() {
                Err(Error::Unavailable("one of the consumers of a broadcast has gone".into()))
            } else {
                self.route_within(&envelope, usize::MAX)
            };
            if let Err(cause) = outcome {
                self.root.report_undelivered(envelope, &cause);
            }
        }
    }

    pub fn learn(self: &Arc<Self>, advert: Advert) {
        let mut state = self.state.lock();
        let known = state.peers.get(&advert.id);
        if state.closed || known.is_some_and(|peer| peer.advert.timestamp >= advert.timestamp) {
            return;
        }
        let (old, old_link) = (known.map(|peer| &peer.advert), known.and_then(|peer| peer.link.clone()));
        let is_changed = old.is_none_or(|old| *old != Advert { timestamp: old.timestamp, ..advert.clone() });
        // A new table starts each rotation again.
        let takes_traffic = |advert: &Advert| advert.weight > 0 && !advert.patterns.is_empty();
        let is_changed = is_changed && (takes_traffic(&advert) || old.is_some_and(takes_traffic));
        let stays = !advert.patterns.is_empty();
        if known.is_none() {
            state.forget_the_silent();
            if state.peers.len() >= MOST_PEERS {
                return warn!(root = self.root.name(), "ignoring a consumer, since {MOST_PEERS} are known");
            }
        }
        let kept = old_link.clone().filter(|link| stays && link.leads_to(&advert));
        if let (None, Some(old_link)) = (&kept, old_link) {
            state.end(&old_link);
        }
        let link = kept.or_else(|| stays.then(|| Link::start(Arc::clone(self), &advert)));
        state.peers.insert(advert.id.clone(), Peer { advert, heard: Instant::now(), link });
        if is_changed {
            state.table = None;
            self.learnt.notify_waiters();
        }
    }

    /// After a link has gone down or come up. Once it returns, nothing more is pushed to one that is down.
    pub fn links_changed(&self) {
        self.state.lock().table = None;
    }

    pub fn forget_the_silent(&self) {
        self.state.lock().forget_the_silent();
    }

    pub fn use_scheduler(&self, scheduler: Arc<dyn Scheduler>) {
        let mut state = self.state.lock();
        (state.scheduler, state.table) = (scheduler, None);
    }

    /// A link that fails hands its messages to others, so it goes round until none has.
    pub async fn flush(&self) {
        let round = || {
            let (_settled, state) = (self.rescheduling.lock(), self.state.lock());
            join_all(state.links().flat_map(|link| link.flush().collect::<Vec<_>>()))
        };
        while round().await.iter().any(Result::is_err) {}
    }

    pub fn close(&self) {
        let mut state = self.state.lock();
        (state.closed, state.table) = (true, None);
        state.links().for_each(|link| link.abort());
        state.peers.clear();
    }
}

impl State {
    fn links(&self) -> impl Iterator<Item = Arc<Link>> {
        self.peers.values().filter_map(|peer| peer.link.clone()).chain(self.ending.iter().filter_map(Weak::upgrade))
    }

    fn end(&mut self, link: &Arc<Link>) {
        link.end();
        self.ending.retain(|link| link.strong_count() > 0);
        self.ending.push(Arc::downgrade(link));
    }

    /// An open connection outlives an outage of discovery.
    fn forget_the_silent(&mut self) {
        let is_gone = |_: &String, peer: &mut Peer| {
            peer.heard.elapsed() > peer.advert.lifetime() && peer.link.as_ref().is_none_or(|link| !link.is_in_use())
        };
        let gone: Vec<_> = self.peers.extract_if(.., is_gone).filter_map(|(_, peer)| peer.link).collect();
        for link in gone {
            self.end(&link);
            self.table = None;
        }
    }
}

impl Table {
    fn of(peers: &BTreeMap<String, Peer>) -> Self {
        let (mut consumers, mut matcher) = (Vec::new(), Matcher::new());
        for Peer { advert, link, .. } in peers.values().filter(|peer| peer.advert.weight > 0) {
            let Some(link) = link.as_ref().filter(|link| link.is_up()) else { continue };
            advert
                .patterns
                .iter()
                .flat_map(|text| Pattern::new(text))
                .for_each(|pattern| matcher.insert(&pattern, consumers.len()));
            consumers.push((Candidate::new(&advert.id, advert.weight), Arc::clone(link)));
        }
        Self { consumers, matcher, choices: Vec::new(), choice_of_set: HashMap::new(), last: None }
    }

    fn choice_for(&mut self, topic: &Topic) -> usize {
        if let Some((_, choice)) = self.last.as_ref().filter(|(last, _)| last == topic) {
            return *choice;
        }
        let members: Vec<usize> = self.matcher.matches(topic).into_iter().copied().collect();
        if self.choices.len() == MOST_PICKERS && !self.choice_of_set.contains_key(&members) {
            self.choices.clear();
            self.choice_of_set.clear();
        }
        let choice = *self.choice_of_set.entry(members).or_insert_with_key(|members| {
            self.choices.push((members.clone(), None));
            self.choices.len() - 1
        });
        self.last = Some((topic.clone(), choice));
        choice
    }
}
