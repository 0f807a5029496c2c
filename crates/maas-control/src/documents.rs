//! Applying declarations, whichever route brought them.

use std::collections::HashSet;

use maas_domain::kafka::{DefinitionKind, TopicRequest};
use maas_domain::outcome::Applied;
use maas_domain::{Classifier, Declaration, Refusal};

use crate::topics::{Batch, Wish};
use crate::{Control, Op, Result};

impl Control {
    /// In order, and going on after a failure. Neighbouring topics share their requests to Kafka and the database.
    pub async fn apply_all(&self, op: &Op, declarations: Vec<Result<Declaration, Refusal>>) -> Vec<Result<Applied>> {
        let mut results = Vec::with_capacity(declarations.len());
        let mut rest = declarations.into_iter().peekable();
        while rest.peek().is_some() {
            // Each sees what the earlier ones did.
            let op = &self.caught_up(op).await;
            let (mut topics, mut named) = (Vec::new(), HashSet::new());
            while let Some(Ok(Declaration::Topic(request))) = rest.next_if(|next| {
                matches!(next, Ok(Declaration::Topic(request))
                    if named.insert(request.classifier.in_namespace(op.registry.origin_of(request.classifier.namespace()))))
            }) {
                topics.push(request);
            }
            if !topics.is_empty() {
                results.extend(self.declare_topics(op, topics).await);
            } else if let Some(declaration) = rest.next() {
                results.push(async { self.apply(op, declaration?).await }.await);
            }
        }
        results
    }

    pub(crate) async fn apply(&self, op: &Op, declaration: Declaration) -> Result<Applied> {
        Ok(match declaration {
            Declaration::Topic(request) => self.declare_topics(op, vec![request]).await.remove(0)?,
            Declaration::Template { namespace, name, settings } => {
                Applied::Template(self.declare_template(op, &namespace, name, settings).await?)
            }
            Declaration::Definition(DefinitionKind::Lazy, request) => {
                Applied::LazyDefinition(self.define_lazy_topic(op, request).await?.value)
            }
            Declaration::Definition(DefinitionKind::Tenant, request) => {
                Applied::TenantDefinition(self.define_tenant_topic(op, request, true).await?)
            }
            Declaration::ForNewTenants(request) => {
                Applied::TenantDefinition(self.define_tenant_topic(op, request, false).await?)
            }
            Declaration::Designator(designator) => {
                self.declare_designator(op, designator).await?;
                Applied::Designator
            }
            Declaration::Grant(grant) => self.declare_grant(op, grant).await.map(|()| Applied::Grant)?,
            Declaration::Vhost(document) => {
                let (vhost, report) = self.declare_vhost(op, document).await?;
                Applied::Vhost(Box::new(vhost), report)
            }
            Declaration::VersionedVhost(..) => {
                return Err(Refusal::Invalid(
                    "a vhost of nc.maas.rabbit/v2 belongs to a named service of a /api/v2/config aggregate; \
                     elsewhere, use nc.maas.rabbit/v1"
                        .into(),
                )
                .into());
            }
            Declaration::Channel(request) => Applied::Channel(self.declare_channel(op, request).await?),
            Declaration::DeleteChannel(classifier) => {
                self.check_may_delete(op, &classifier)?;
                let channel = op.registry.channel(&op.registry.channel_home(&classifier));
                self.remove_channels(op, channel.as_slice()).await.map(|()| Applied::ChannelDeleted)?
            }
            Declaration::DeleteTopic { classifier, keep_on_broker } => {
                self.check_may_delete(op, &classifier)?;
                let topic = op.registry.topic(&op.registry.as_side(&classifier));
                Applied::TopicsDeleted(self.remove_all_topics(op, topic.as_slice(), keep_on_broker).await?)
            }
            Declaration::DeleteTenantTopic { classifier, keep_on_broker } => {
                self.check_may_delete(op, &classifier)?;
                Applied::TenantTopicsDeleted(self.delete_tenant_topic(op, &classifier, keep_on_broker).await?)
            }
            Declaration::DeleteTemplate { namespace, name } => {
                Applied::TemplateDeleted(self.delete_template(op, &namespace, &name).await?)
            }
        })
    }

    async fn declare_topics(&self, op: &Op, requests: Vec<TopicRequest>) -> Vec<Result<Applied>> {
        let check = |request: &TopicRequest| {
            op.caller.check_sees(&op.registry, request.classifier.namespace())?;
            op.caller.check_sees_topic(&op.registry, &request.classifier)
        };
        let admitted = requests.iter().filter(|request| check(request).is_ok()).cloned().map(Wish::Request).collect();
        let mut changed = self.change_topics(op, Batch::each(admitted)).await.map(Vec::into_iter);
        let results = requests.iter().filter_map(|request| match (check(request), &mut changed) {
            (Err(refusal), _) => Some(Err(refusal.into())),
            (Ok(()), Err(error)) => Some(Err(error.clone())),
            (Ok(()), Ok(changed)) => changed.next().map(|done| done.map(|done| Applied::Topic(done.value))),
        });
        results.collect()
    }

    fn check_may_delete(&self, op: &Op, classifier: &Classifier) -> Result<()> {
        op.caller.check_reaches(&op.registry, classifier.namespace())?;
        op.caller.check_reaches_topic(&op.registry, classifier)?;
        self.check_deletions_allowed()
    }
}
