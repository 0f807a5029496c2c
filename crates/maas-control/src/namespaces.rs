//! Deleting a namespace. Each part is settled by itself, so a call that failed can be repeated.

use maas_domain::access::Scope;
use maas_domain::{Change, Record, Refusal};
use maas_store::LeaseScope;

use crate::crash::Window;
use crate::session::Edit;
use crate::{Control, Op, Result};

impl Control {
    /// Accounts and blue/green domains stay.
    pub async fn delete_namespace(&self, op: &Op, namespace: &str) -> Result<()> {
        Refusal::require(&[("namespace", namespace)])?;
        let scopes = [LeaseScope::Parked(namespace.to_owned()), self.namespace_scope(namespace)];
        let session = self.begin(op, &scopes).await?;
        session
            .run(async {
                let scope = Scope::only(namespace);
                let mut topics = session.registry.topics(&scope);
                topics.retain(|topic| topic.classifier.namespace() == namespace);
                self.remove_all_topics(op, &topics, false).await?;
                Window::NamespaceTopicsDeleted.pass();
                self.remove_channels(op, &session.registry.channels(&scope)).await?;
                self.remove_vhosts(op, &session.registry.vhosts(&scope)).await?;
                Window::NamespaceVhostsDeleted.pass();

                let registry = session.fresh().await?;
                let mut edit = Edit::new(&registry);
                for record in registry.records().filter(|record| record.label().0 == Some(namespace)) {
                    let goes = match record {
                        // The other side of a domain may still have topics that follow it.
                        Record::Template(template) => template.linked_topics(&registry).is_empty(),
                        Record::Definition(_)
                        | Record::Designator(_)
                        | Record::Tenant(_)
                        | Record::Release(_)
                        | Record::Parked(_)
                        | Record::Flag(_)
                        | Record::Quota(_)
                        | Record::Owner(_) => true,
                        _ => false,
                    };
                    if goes {
                        edit.change(Change::Remove(record.key()));
                    }
                }
                session.commit(edit).await
            })
            .await?;
        self.leave_composite(op, namespace).await?;
        self.drop_rotation(op, namespace).await?;
        self.shut_out(op, namespace).await?;
        self.flush_audit().await;
        Ok(self.store.forget_requests(namespace).await?)
    }

    /// The sides of a blue/green domain share templates and definitions, and so the lease on them.
    pub(crate) fn namespace_scope(&self, namespace: &str) -> LeaseScope {
        LeaseScope::Namespace(self.live.snapshot().origin_of(namespace).to_owned())
    }
}
