//! Lazy topics, and the definitions that lazy and tenant topics have in common.

use std::sync::Arc;

use maas_domain::kafka::{Definition, DefinitionKind, TopicRequest};
use maas_domain::outcome::{Ensured, TopicView};
use maas_domain::{Change, Classifier, Key, Registry};

use crate::{Control, Op, Result};

impl Control {
    pub async fn define_lazy_topic(&self, op: &Op, request: TopicRequest) -> Result<Ensured<Arc<Definition>>> {
        op.caller.check_own(request.classifier.namespace())?;
        self.edit(op, self.namespace_scope(request.classifier.namespace()), |registry, edit| {
            let is_new = registry.definition(&registry.as_side(&request.classifier)).is_none();
            let definition = Arc::new(Definition::declared(registry, DefinitionKind::Lazy, request)?);
            redefinition(registry, &definition).into_iter().for_each(|change| edit.change(change));
            Ok(Ensured { value: definition, is_new })
        })
        .await
    }

    pub async fn get_or_create_lazy_topic(
        &self,
        op: &Op,
        classifier: &Classifier,
        merge: bool,
    ) -> Result<Ensured<TopicView>> {
        op.caller.check_reaches(&op.registry, classifier.namespace())?;
        op.caller.check_reaches_topic(&op.registry, classifier)?;
        self.ensure_topic(op, Definition::lazy_request(&op.registry, classifier, merge)?).await
    }

    /// Its topics stay. `None` if there was no definition of that kind.
    pub async fn delete_definition(
        &self,
        op: &Op,
        kind: DefinitionKind,
        classifier: &Classifier,
    ) -> Result<Option<Arc<Definition>>> {
        op.caller.check_own(classifier.namespace())?;
        self.check_deletions_allowed()?;
        self.edit(op, self.namespace_scope(classifier.namespace()), |registry, edit| {
            let found = Definition::find(registry, kind, classifier);
            found.iter().for_each(|found| edit.change(removal(found)));
            Ok(found.cloned())
        })
        .await
    }
}

/// A definition that becomes shared replaces the peer's own.
pub(crate) fn redefinition(registry: &Registry, definition: &Arc<Definition>) -> Vec<Change> {
    let others = definition.classifiers().filter_map(|classifier| registry.definition(&classifier));
    let replaced =
        others.filter(|other| other.request.classifier != definition.request.classifier && definition.alias.is_some());
    replaced.map(|other| removal(other)).chain([definition.clone().into()]).collect()
}

pub(crate) fn removal(definition: &Definition) -> Change {
    Change::Remove(Key::Definition(definition.request.classifier.clone()))
}
