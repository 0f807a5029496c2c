//! A registered topic: what has been applied to the broker, and what is on its way there.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{BrokerTopic, Grants, Origin, Settings, TemplateName};
use crate::drift::Mark;
use crate::{Classifier, Provenance, is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    /// Its configs are every key that we have set and not reset.
    pub settings: Settings,
    /// The config keys of the last declaration or template. The next one resets those that it drops.
    #[serde(skip_serializing_if = "is_default")]
    pub declared_keys: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub template: Option<TemplateName>,
    #[serde(skip_serializing_if = "is_default")]
    pub versioned: bool,
    /// `Document` once any document has declared the topic.
    pub origin: Origin,
    /// An application had made the topic before a document declared it, so it is never pruned.
    #[serde(skip_serializing_if = "is_default")]
    pub began_by_rest: bool,
}

impl Spec {
    /// Whether the topic was made by an application, and not by a document.
    pub fn is_applications(&self) -> bool {
        self.origin == Origin::Rest || self.began_by_rest
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    /// The broker had no such topic, so one that is there now is our own work.
    Create(Spec),
    /// Changes a topic that was there before: a registered one, or one that is being adopted.
    Update(Spec),
    /// The tombstone.
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topic {
    pub id: Uuid,
    pub classifier: Classifier,
    /// The other blue/green namespace in which the same classifier finds this topic.
    pub alias: Option<String>,
    pub instance: String,
    pub name: String,
    /// As first given; empty for the default.
    pub name_template: String,
    /// Never created, altered or deleted on the broker.
    pub external: bool,
    pub created: Provenance,
    pub applied: Option<Spec>,
    pub pending: Option<Box<Intent>>,
    /// As the broker last showed it, even if it has lost it since.
    pub observed: Option<BrokerTopic>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mark: Option<Mark>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub grants: Grants,
}

impl Topic {
    /// What look-ups answer with: never an intent, and never a tombstone.
    pub fn served(&self) -> Option<&Spec> {
        self.applied.as_ref().filter(|_| self.pending.as_deref() != Some(&Intent::Delete))
    }

    /// The applied spec, then the pending one.
    pub fn specs(&self) -> impl Iterator<Item = &Spec> {
        let pending = match self.pending.as_deref() {
            Some(Intent::Create(spec) | Intent::Update(spec)) => Some(spec),
            _ => None,
        };
        self.applied.iter().chain(pending)
    }

    pub fn is_versioned(&self) -> bool {
        self.specs().last().is_some_and(|spec| spec.versioned)
    }

    /// Whether deleting the record should take the broker's topic along.
    pub fn is_ours(&self) -> bool {
        let adopting = self.applied.is_none() && matches!(self.pending.as_deref(), Some(Intent::Update(_)));
        !self.external && !adopting
    }

    pub fn classifiers(&self) -> impl Iterator<Item = Classifier> {
        let alias = self.alias.as_deref().map(|namespace| self.classifier.in_namespace(namespace));
        [self.classifier.clone()].into_iter().chain(alias)
    }

    pub fn name_claim(&self) -> (String, String) {
        Self::claim_on(&self.instance, &self.name)
    }

    /// Kafka takes `.` and `_` in a name for the same character.
    pub(crate) fn claim_on(instance: &str, name: &str) -> (String, String) {
        (instance.to_owned(), name.replace('.', "_"))
    }

    pub fn intending(&self, intent: Intent) -> Self {
        Self { pending: Some(Box::new(intent)), ..self.clone() }
    }

    pub fn settled(&self, spec: Spec, observed: Option<BrokerTopic>) -> Self {
        Self { applied: Some(spec), pending: None, ..self.clone() }.seen_as(observed)
    }

    /// With that observation, and the mark that follows from it.
    pub fn seen_as(self, seen: Option<BrokerTopic>) -> Self {
        let mark = self.difference(seen.as_ref()).map(|difference| difference.mark);
        Self { mark, observed: seen.or(self.observed), ..self }
    }

    /// Without its intent; `None` if there was nothing else to it.
    pub fn withdrawn(&self) -> Option<Self> {
        self.applied.is_some().then(|| Self { pending: None, ..self.clone() })
    }
}
