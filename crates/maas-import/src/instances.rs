//! Broker instances. The clear-text columns of older versions are stale, and are never read.

use maas_api::instances::{InstanceBody, KafkaInstance, RabbitInstance};
use maas_api::read;
use maas_domain::instance::{BrokerKind, Endpoint, Instance};
use maas_domain::kafka::KafkaEndpoint;
use maas_domain::rabbit::RabbitEndpoint;
use maas_domain::{Key, Refusal};
use serde_json::{Value, json};

use crate::conversion::{Conversion, Fault, Place, body};
use crate::table::{Row, rows};
use crate::{Error, OldKey};

const REGISTER_AGAIN: &str = "update the instance in Qubership MaaS, which encrypts its secrets again";

rows! {
    KafkaRow from "kafka_instances" by "id" {
        id: String,
        addresses: Value,
        maas_protocol: String,
        ca_cert: String,
        is_default: bool,
        credentials_enc: String,
        has_stale_credentials: bool = "t.credentials::text <> 'null'",
    }
    RabbitRow from "rabbit_instances" by "id" {
        id: String,
        api_url: String,
        amqp_url: String,
        user: String,
        is_default: bool,
        password_enc: String,
    }
}

/// Tells a wrong key, which opens nothing, from one damaged row.
struct Secrets<'k> {
    key: &'k OldKey,
    has_opened: bool,
    has_failed: bool,
}

impl Secrets<'_> {
    fn open(&mut self, column: &str, sealed: &str) -> Result<Value, Fault> {
        if sealed.is_empty() {
            return Err(Fault::new(format!("{column} is empty"), REGISTER_AGAIN));
        }
        let clear = self.key.open(sealed);
        self.has_opened |= clear.is_some();
        self.has_failed |= clear.is_none();
        let json = clear.and_then(|clear| read::json_tree(&clear).ok()).map(|tree| tree.to_json());
        json.ok_or_else(|| Fault::new(format!("{column} is damaged, or was written with another key"), REGISTER_AGAIN))
    }
}

impl<'a> Conversion<'a> {
    pub(crate) fn instances(&mut self, key: &OldKey) -> Result<(), Error> {
        for (broker, table) in [(BrokerKind::Kafka, KafkaRow::TABLE), (BrokerKind::Rabbit, RabbitRow::TABLE)] {
            self.instances.extend(self.snapshot.rows(table).iter().map(|(id, _)| Key::Instance(broker, id.clone())));
        }
        let mut secrets = Secrets { key, has_opened: false, has_failed: false };
        let (mut kafka, mut rabbit) = (Vec::new(), Vec::new());
        self.each(|all, place, row: KafkaRow| {
            kafka.push((place, row.is_default));
            let has_none = row.credentials_enc.is_empty() && !row.has_stale_credentials;
            let credentials =
                if has_none { Value::Null } else { secrets.open("credentials_enc", &row.credentials_enc)? };
            let instance = body::<KafkaInstance>(&json!({
                "id": row.id, "default": row.is_default, "addresses": row.addresses,
                "maasProtocol": row.maas_protocol, "caCert": row.ca_cert, "credentials": credentials,
            }));
            let instance = instance?.parse(None)?;
            instance.endpoint.admin_connection()?;
            all.add_instance::<KafkaEndpoint>(place, instance)
        });
        self.each(|all, place, row: RabbitRow| {
            rabbit.push((place, row.is_default));
            let instance = body::<RabbitInstance>(&json!({
                "id": row.id, "default": row.is_default, "apiUrl": row.api_url, "amqpUrl": row.amqp_url,
                "user": row.user, "password": secrets.open("password_enc", &row.password_enc)?,
            }));
            all.add_instance::<RabbitEndpoint>(place, instance?.parse(None)?)
        });
        self.check_one_default(BrokerKind::Kafka, &kafka);
        self.check_one_default(BrokerKind::Rabbit, &rabbit);
        if secrets.has_failed && !secrets.has_opened { Err(Error::WrongKey) } else { Ok(()) }
    }

    fn add_instance<E: Endpoint>(&mut self, place: Place<'a>, instance: Instance<E>) -> Result<(), Fault> {
        Refusal::require(&[("id", &instance.id)])?;
        self.add(place, E::record(instance))
    }

    fn check_one_default(&mut self, broker: BrokerKind, rows: &[(Place<'_>, bool)]) {
        let defaults = rows.iter().filter(|(_, is_default)| *is_default).count();
        if let Some((place, _)) = rows.first().filter(|_| defaults != 1) {
            let cause = format!("{defaults} of the {broker} instances are the default");
            self.refuse(*place, Fault::new(cause, "set is_default on exactly one"));
        }
    }
}
