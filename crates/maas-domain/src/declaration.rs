//! What a config document or custom resource asks for, once it has been read.

use crate::Classifier;
use crate::bluegreen::VersionedEntities;
use crate::designator::Designator;
use crate::kafka::{DefinitionKind, Settings, TopicRequest};
use crate::rabbit::VhostDocument;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Declaration {
    Topic(TopicRequest),
    Template {
        namespace: String,
        name: String,
        settings: Settings,
    },
    Definition(DefinitionKind, TopicRequest),
    Designator(Designator),
    Vhost(VhostDocument),
    /// Applied only as part of a [`crate::bluegreen::Rollout`].
    VersionedVhost(VhostDocument, VersionedEntities),
    DeleteTopic {
        classifier: Classifier,
        keep_on_broker: bool,
    },
    /// The definition, and the topic of each tenant.
    DeleteTenantTopic {
        classifier: Classifier,
        keep_on_broker: bool,
    },
    DeleteTemplate {
        namespace: String,
        name: String,
    },
}
