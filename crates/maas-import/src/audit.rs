//! The request audit.

use chrono::{DateTime, NaiveDateTime, Utc};
use maas_domain::instance::BrokerKind;

use crate::conversion::{Conversion, Fault};
use crate::table::rows;

rows! {
    StatRow from "entity_request_stat" by "name" {
        namespace: String,
        microservice: String,
        entity_type: i16,
        name: String,
        instance: String,
        requests_total: i64,
        last_request_ts: Option<NaiveDateTime>,
    }
}

/// How often one microservice has asked for one topic or vhost.
#[derive(Debug)]
pub struct RequestCount {
    pub broker: BrokerKind,
    pub namespace: String,
    pub microservice: String,
    pub entity: String,
    pub instance: String,
    pub requests: i64,
    pub last_at: DateTime<Utc>,
}

impl Conversion<'_> {
    pub(crate) fn requests(&mut self) -> Vec<RequestCount> {
        let mut counts = Vec::new();
        self.each(|all, _, row: StatRow| {
            let broker = match row.entity_type {
                1 => BrokerKind::Kafka,
                2 => BrokerKind::Rabbit,
                other => return Err(Fault::in_row(format!("entity_type is {other}, not 1 (topic) or 2 (vhost)"))),
            };
            counts.push(RequestCount {
                broker,
                namespace: row.namespace,
                microservice: row.microservice,
                entity: row.name,
                instance: row.instance,
                requests: row.requests_total,
                last_at: row.last_request_ts.map_or(all.created.at, |at| at.and_utc()),
            });
            Ok(())
        });
        counts
    }
}
