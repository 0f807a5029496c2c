//! Granting topics to other namespaces, and revoking that.

use maas_domain::access::Scope;
use maas_domain::kafka::{Access, Grant, Principal, Topic};
use maas_domain::{Field, Record};
use maas_store::Action;

use super::Concerns;
use crate::session::Edit;
use crate::topics::topic_scopes;
use crate::{Control, Op, Result};

impl Control {
    pub(crate) async fn declare_grant(&self, op: &Op, grant: Grant) -> Result<()> {
        grant.check_author(&op.registry, &op.caller)?;
        self.store_grants(op, std::slice::from_ref(&grant)).await?;
        // The same grant may have been stored before, by a call that Kafka failed.
        let registry = self.live.snapshot();
        let Some(topic) = registry.topic(&registry.as_side(&grant.classifier)) else { return Ok(()) };
        self.enforce(op, &Concerns::of(Some(&topic.instance), Scope::only(&grant.to))).await
    }

    /// For a namespace that is being deleted. If it still reaches its blue/green twin's topics, it gets a new user.
    pub(crate) async fn shut_out(&self, op: &Op, namespace: &str) -> Result<()> {
        let registry = self.confirmed_registry().await?;
        let grants: Vec<_> = registry.granted_to(namespace).map(|topic| Grant::revoking(topic, namespace)).collect();
        if !grants.is_empty() {
            self.store_grants(op, &grants).await?;
        }
        let seats = self.live.snapshot().principals_of(namespace).map(|it| it.seat.clone()).collect();
        self.change_principals(op, seats, |_, principal| Principal::without_logins(principal)).await
    }

    /// No two may be about one topic.
    async fn store_grants(&self, op: &Op, grants: &[Grant]) -> Result<()> {
        let scopes = topic_scopes(&self.live.snapshot(), grants.iter().map(|grant| &grant.classifier));
        let session = self.begin(op, &scopes).await?;
        let registry = &*session.registry;
        session
            .run(async {
                let mut edit = Edit::new(registry);
                for grant in grants {
                    let Some(topic) = grant.applied(registry)? else { continue };
                    let access = |topic: &Topic| topic.grants.get(&grant.to).copied().map(Access::name);
                    let before = registry.topic_by_id(topic.id).and_then(|before| access(before));
                    let field = Field::new(format!("grants.{}", grant.to), before, access(&topic));
                    edit.event_with(Action::Update, Record::Topic(topic.clone().into()), vec![field]);
                    edit.write(topic);
                }
                session.commit(edit).await
            })
            .await
    }
}
