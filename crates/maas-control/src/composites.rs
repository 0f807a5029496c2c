//! Reading, creating, joining and dissolving composites.

use maas_domain::composite::{Composite, check_writer};
use maas_domain::{Change, Key, Registry};
use maas_store::LeaseScope;

use crate::session::Edit;
use crate::{Control, Op, Result};

impl Control {
    /// With `SECURITY_COMPOSITE_MANAGER_ONLY=false`, any caller sees all, as in Qubership MaaS.
    pub fn shows_composite(&self, op: &Op, composite: &Composite) -> bool {
        !self.settings.composite_manager_only
            || composite.members.iter().any(|member| op.caller.check_acts_in(&op.registry, member).is_ok())
    }

    pub async fn put_composite(&self, op: &Op, composite: Composite) -> Result<()> {
        self.edit(op, LeaseScope::Links, |registry, edit| {
            self.write_composite(op, registry, &composite.id.clone(), composite, edit)
        })
        .await
    }

    /// Adds the request namespace to the composite of `base`, which is made if there is none.
    pub async fn join_composite(&self, op: &Op, base: &str) -> Result<()> {
        let namespace = op.caller.namespace()?;
        if Composite::joined(&op.registry, base, namespace)?.is_none() {
            return Ok(());
        }
        self.edit(op, LeaseScope::Links, |registry, edit| match Composite::joined(registry, base, namespace)? {
            Some(composite) => self.write_composite(op, registry, base, composite, edit),
            None => Ok(()),
        })
        .await
    }

    pub async fn delete_composite(&self, op: &Op, id: &str) -> Result<()> {
        self.edit(op, LeaseScope::Links, |registry, edit| {
            let members = registry.composite(id).into_iter().flat_map(|composite| &composite.members);
            check_writer(&op.caller, self.settings.composite_manager_only, id, members)?;
            edit.change(Change::Remove(Key::Composite(id.to_owned())));
            Ok(())
        })
        .await
    }

    /// A baseline takes its composite along.
    pub(crate) async fn leave_composite(&self, op: &Op, namespace: &str) -> Result<()> {
        self.edit(op, LeaseScope::Links, |registry, edit| {
            match registry.composite_of(namespace).map(|composite| Composite::clone(composite)) {
                Some(composite) if composite.id == namespace => {
                    edit.change(Change::Remove(Key::Composite(composite.id)))
                }
                Some(mut composite) => {
                    composite.members.remove(namespace);
                    edit.change(composite);
                }
                None => {}
            }
            Ok(())
        })
        .await
    }

    fn write_composite(
        &self,
        op: &Op,
        registry: &Registry,
        anchor: &str,
        new: Composite,
        edit: &mut Edit,
    ) -> Result<()> {
        let before = registry.composite(&new.id).into_iter().flat_map(|composite| &composite.members);
        check_writer(&op.caller, self.settings.composite_manager_only, anchor, before.chain(&new.members))?;
        edit.change(new.replacing(registry)?);
        Ok(())
    }
}
