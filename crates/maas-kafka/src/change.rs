//! Validates or carries out a batch of steps of one kind.

use std::mem::discriminant;

use maas_domain::kafka::{Configs, TopicStep};
use rdkafka::types::RDKafkaErrorCode as Code;

use crate::KafkaError;
use crate::batcher::{Call, Courier, Outcome};
use crate::error::Fault;
use crate::native::{Alteration, Creation, Deletion, Growth, Item};
use crate::session::{Endpoint, Session, verdict_on};

pub(crate) struct Change {
    pub topic: String,
    pub step: TopicStep,
    /// Never set for a deletion, which Kafka would carry out all the same.
    pub validate_only: bool,
}

impl Call for Change {
    type Reply = ();

    fn subject(&self) -> &str {
        &self.topic
    }

    fn records(&self) -> usize {
        let count = |partitions: i32| usize::try_from(partitions).unwrap_or(0);
        1 + match &self.step {
            TopicStep::Create(new) => {
                let partitions = new.replicas.as_ref().map_or(new.partitions.map_or(1, count), Vec::len);
                partitions + config_records(&new.configs)
            }
            TopicStep::AlterConfigs { set, reset } => config_records(set) + reset.len(),
            TopicStep::Grow { total, .. } => count(*total),
            TopicStep::Delete => 0,
        }
    }

    fn travels_with(&self, other: &Self) -> bool {
        self.validate_only == other.validate_only && discriminant(&self.step) == discriminant(&other.step)
    }

    /// Of two equal creations only one may succeed.
    fn repeats(&self, other: &Self) -> bool {
        self.validate_only && self.topic == other.topic && self.step == other.step
    }

    fn commits(&self) -> bool {
        !self.validate_only
    }
}

/// A long config counts as several, since the controller limits the bytes of a commit too.
fn config_records(configs: &Configs) -> usize {
    configs.iter().map(|(key, value)| 1 + (key.len() + value.len()) / 100).sum()
}

pub(crate) struct Changer {
    pub endpoint: Endpoint,
}

impl Courier for Changer {
    type Call = Change;
    type Session = Session;

    fn connect(&self) -> Result<Session, KafkaError> {
        self.endpoint.connect()
    }

    fn is_sound(session: &Session) -> bool {
        session.is_sound()
    }

    fn send(&self, session: &Session, changes: &[Change]) -> Vec<Outcome<Change>> {
        let mut requests = Requests::default();
        let mut outcomes = vec![Ok(()); changes.len()];
        for (index, change) in changes.iter().enumerate() {
            if let Err(fault) = requests.add(index, change) {
                outcomes[index] = Err(fault.into());
            }
        }
        let mut sender = Sender { session, changes, outcomes };
        sender.send(requests.creations.iter().collect());
        sender.send(requests.alterations.iter().collect());
        sender.send(requests.growths.iter().collect());
        sender.send(requests.deletions.iter().collect());
        sender.outcomes
    }
}

/// Items, each with the index of its change. A batch fills only one of the lists.
#[derive(Default)]
struct Requests {
    creations: Vec<(usize, Creation)>,
    alterations: Vec<(usize, Alteration)>,
    growths: Vec<(usize, Growth)>,
    deletions: Vec<(usize, Deletion)>,
}

impl Requests {
    fn add(&mut self, index: usize, Change { topic, step, .. }: &Change) -> Result<(), Fault> {
        match step {
            TopicStep::Create(new) => self.creations.push((index, Creation::new(topic, new)?)),
            TopicStep::AlterConfigs { set, reset } => {
                self.alterations.push((index, Alteration::new(topic, set, reset)?))
            }
            TopicStep::Grow { total, replicas } => {
                self.growths.push((index, Growth::new(topic, *total, replicas.as_deref())?));
            }
            TopicStep::Delete => self.deletions.push((index, Deletion::new(topic)?)),
        }
        Ok(())
    }
}

struct Sender<'a> {
    session: &'a Session,
    changes: &'a [Change],
    outcomes: Vec<Outcome<Change>>,
}

impl Sender<'_> {
    fn send<I: Item>(&mut self, entries: Vec<&(usize, I)>) {
        let Some((lead, _)) = entries.first() else { return };
        let items: Vec<&I> = entries.iter().map(|(_, item)| item).collect();
        let event = match self.session.request(self.changes[*lead].validate_only, |target| I::submit(&items, target)) {
            Ok(event) => event,
            Err(error) => return entries.iter().for_each(|(index, _)| self.outcomes[*index] = Err(error.clone())),
        };
        let mut verdicts = I::verdicts(&event);
        let mut suspects = Vec::new();
        for entry @ (index, _) in entries {
            let Change { topic, step, .. } = &self.changes[*index];
            let verdict = verdict_on(topic, &mut verdicts);
            if matches!(verdict, Err(Fault { code: Code::PolicyViolation, .. })) {
                suspects.push(entry);
            }
            self.outcomes[*index] = match verdict {
                Err(Fault { code: Code::UnknownTopicOrPartition, .. }) if *step == TopicStep::Delete => Ok(()),
                verdict => verdict.map_err(KafkaError::from),
            };
        }
        // This is also how the controller refuses a whole request as too large, which it can be when topics take the
        // broker's default partition count. Nothing was done, so halves are tried until each refusal is a topic's own.
        if suspects.len() > 1 {
            let second_half = suspects.split_off(suspects.len() / 2);
            self.send(suspects);
            self.send(second_half);
        }
    }
}
