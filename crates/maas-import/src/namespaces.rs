//! What a namespace has besides topics and vhosts: its composite, designators and tenants.

use std::collections::BTreeMap;

use maas_api::designator::DesignatorBody;
use maas_domain::composite::Composite;
use maas_domain::instance::BrokerKind;
use maas_domain::tenant::Tenant;
use maas_domain::{Record, Refusal};
use serde_json::{Value, json};

use crate::conversion::{Conversion, Fault, body};
use crate::table::{Row, rows};

rows! {
    MemberRow from "composite_namespaces_v2" by "id" {
        id: i64,
        base_namespace: String,
        namespace: String,
    }
    PropertiesRow from "composite_properties" by "composite_namespace_id" {
        composite_namespace_id: i64,
        modify_index: Option<u64>,
    }
    TenantRow from "tenants" by "id" {
        namespace: String,
        external_id: String,
        tenant_presentation: Value,
    }
    KafkaDesignatorRow from "instance_designators_kafka" by "id" {
        designator: Designator = WHOLE_ROW,
    }
    RabbitDesignatorRow from "instance_designators_rabbit" by "id" {
        designator: Designator = WHOLE_ROW,
    }
    KafkaSelectorRow from "instance_designators_kafka_selectors" by "id" {
        selector: Selector = WHOLE_ROW,
    }
    RabbitSelectorRow from "instance_designators_rabbit_selectors" by "id" {
        selector: Selector = WHOLE_ROW,
    }
}

/// Each kind of broker has its own tables, of the same columns.
const WHOLE_ROW: &str = "to_json(t)";

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Designator {
    id: i64,
    namespace: String,
    default_instance_id: String,
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Selector {
    instance_designator_id: i64,
    instance_id: String,
    classifier_match: Value,
}

impl Conversion<'_> {
    pub(crate) fn composites(&mut self) {
        let mut properties = self.children(|row: &PropertiesRow| row.composite_namespace_id);
        let mut composites = BTreeMap::new();
        self.each(|_, place, row: MemberRow| {
            let (_, members, index) = composites.entry(row.base_namespace).or_insert((place, Vec::new(), None));
            members.push(row.namespace);
            *index = properties.take(row.id).iter().map(|(_, row)| row.modify_index).fold(*index, Ord::max);
            Ok(())
        });
        self.refuse_orphans::<MemberRow, _>(properties);
        for (id, (place, members, index)) in composites {
            let composite = Composite::new(id, members, index).and_then(|new| new.replacing(&self.registry));
            let added = composite.map_err(Fault::from).and_then(|new| self.add(place, Record::Composite(new.into())));
            self.check(place, added);
        }
    }

    pub(crate) fn designators(&mut self) {
        self.designators_of(
            BrokerKind::Kafka,
            |it: KafkaDesignatorRow| it.designator,
            |it: &KafkaSelectorRow| &it.selector,
        );
        self.designators_of(
            BrokerKind::Rabbit,
            |it: RabbitDesignatorRow| it.designator,
            |it: &RabbitSelectorRow| &it.selector,
        );
    }

    /// Selectors are tried in the order of their ids, which is the order in which they are read.
    fn designators_of<D: Row, S: Row>(
        &mut self,
        broker: BrokerKind,
        designator: fn(D) -> Designator,
        selector: fn(&S) -> &Selector,
    ) {
        let mut selectors = self.children(|row: &S| selector(row).instance_designator_id);
        self.each(|all, place, row: D| {
            let Designator { id, namespace, default_instance_id } = designator(row);
            let own = selectors.take(id);
            Refusal::require(&[("namespace", &namespace)])?;
            let own = own.iter().map(|(_, row)| selector(row));
            let own: Value =
                own.map(|it| json!({"classifierMatch": it.classifier_match, "instance": it.instance_id})).collect();
            let sent = json!({"namespace": namespace, "defaultInstance": default_instance_id, "selectors": own});
            all.add(place, Record::Designator(body::<DesignatorBody>(&sent)?.parse(broker).into()))
        });
        self.refuse_orphans::<D, _>(selectors);
    }

    pub(crate) fn tenants(&mut self) {
        self.each(|all, place, row: TenantRow| {
            Refusal::require(&[("namespace", &row.namespace), ("external_id", &row.external_id)])?;
            let tenant =
                Tenant { namespace: row.namespace, id: row.external_id, presentation: row.tenant_presentation };
            all.add(place, Record::Tenant(tenant.into()))
        });
    }
}
