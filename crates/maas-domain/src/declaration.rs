//! What a config document or custom resource asks for, once it has been read.

use crate::bluegreen::VersionedEntities;
use crate::designator::Designator;
use crate::kafka::{DefinitionKind, Settings, TopicRequest};
use crate::rabbit::{Command, VhostDocument};
use crate::{Classifier, Refusal};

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

impl Declaration {
    /// With every queue that it declares keeping its messages when it changes.
    pub fn migrating(mut self) -> Result<Self, Refusal> {
        let (document, versioned) = match &mut self {
            Self::Vhost(document) => (document, &mut [][..]),
            Self::VersionedVhost(document, versioned) => (document, &mut versioned.named[..]),
            _ => return Err(Refusal::Invalid("`on-change: migrate` is for vhosts only".into())),
        };
        let plain = document.commands.iter_mut().filter_map(|command| match command {
            Command::Declare(entity) => Some(entity),
            _ => None,
        });
        plain.chain(versioned).try_for_each(|entity| entity.let_migrate())?;
        Ok(self)
    }
}
