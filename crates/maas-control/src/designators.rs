//! Instance designators of either broker.

use maas_domain::designator::Designator;
use maas_domain::instance::BrokerKind;
use maas_domain::{Change, Key};

use crate::{Control, Op, Result};

impl Control {
    /// An empty namespace is the request's.
    pub(crate) async fn declare_designator(&self, op: &Op, mut designator: Designator) -> Result<()> {
        let own = op.caller.namespace()?;
        if designator.namespace.is_empty() {
            own.clone_into(&mut designator.namespace);
        }
        match designator.broker {
            BrokerKind::Kafka if op.registry.origin_of(&designator.namespace) == op.registry.origin_of(own) => {}
            BrokerKind::Kafka => op.caller.check_own(&designator.namespace)?,
            BrokerKind::Rabbit | BrokerKind::Bus => op.caller.check_acts_in(&op.registry, &designator.namespace)?,
        }
        self.edit(op, self.namespace_scope(&designator.namespace), |registry, edit| {
            edit.change(designator.settled(registry)?);
            Ok(())
        })
        .await
    }

    pub async fn delete_designator(&self, op: &Op, broker: BrokerKind) -> Result<()> {
        let namespace = op.caller.namespace()?;
        self.edit(op, self.namespace_scope(namespace), |registry, edit| {
            let home = Designator::home(registry, broker, namespace);
            edit.change(Change::Remove(Key::Designator(broker, home.to_owned())));
            Ok(())
        })
        .await
    }
}
