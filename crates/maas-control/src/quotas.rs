//! Setting quotas, and keeping intents within them.

use maas_domain::access::Scope;
use maas_domain::account::Role;
use maas_domain::quota::{Budget, DEFAULT, Limits, Quota, Standing};
use maas_domain::{Record, Refusal};
use maas_store::LeaseScope;

use crate::isolation::Concerns;
use crate::session::{Edit, Session};
use crate::{Control, Op, Result};

impl Control {
    pub fn quota(&self, op: &Op, namespace: &str) -> Result<Standing> {
        op.caller.operating_scope(&op.registry, Some(namespace))?;
        Ok(op.registry.standing(namespace))
    }

    /// It replaces the namespace's own limits. What exists beyond them stays.
    pub async fn set_quota(&self, op: &Op, namespace: &str, limits: Limits) -> Result<()> {
        if !op.caller.has(Role::Manager) {
            return Err(Refusal::Forbidden("only a manager may change a quota".into()).into());
        }
        self.edit(op, LeaseScope::Quota(namespace.to_owned()), |registry, edit| {
            edit.change(Quota::change(registry, namespace, limits)?);
            Ok(())
        })
        .await?;
        // The same rates may have been stored before, by a call that Kafka failed.
        let scope = if namespace == DEFAULT { Scope::Everywhere } else { Scope::only(namespace) };
        self.enforce(op, &Concerns::of(None, scope)).await
    }
}

impl Session<'_> {
    /// Commits unless `intents` take a namespace over its quota. Those of one namespace take turns, on all replicas.
    pub(crate) async fn commit_within_quota(&self, edit: Edit, intents: &[Record]) -> Result<()> {
        let limited = Budget::new(&edit.registry).limited(intents);
        let scopes: Vec<_> = limited.into_iter().map(|namespace| LeaseScope::Quota(namespace.to_owned())).collect();
        if scopes.is_empty() {
            return self.commit(edit).await;
        }
        let turn = self.begin_also(&scopes).await?;
        turn.run(async {
            Budget::new(&turn.registry).admit(intents)?;
            self.commit(edit).await
        })
        .await
    }
}
