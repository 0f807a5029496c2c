//! Every route, one module a feature.

mod accounts;
mod bluegreen;
mod channels;
mod composites;
mod config;
mod definitions;
mod designators;
mod instances;
mod inventory;
mod monitoring;
mod operations;
pub mod plan;
mod quotas;
mod recovery;
mod rendered;
mod resources;
mod rotations;
mod service;
mod topics;
mod topology;
mod vhosts;

use http::StatusCode;
use maas_api::instances::{BusInstance, KafkaInstance, RabbitInstance};
use maas_api::ops::ListQuery;
use maas_api::read::{self, UnknownKeys};
use maas_control::Paging;
use maas_domain::Refusal;
use serde::de::DeserializeOwned;

use crate::http::{ApiError, Call, Route};

pub fn all() -> Vec<Route> {
    let features = [
        topics::routes(),
        vhosts::routes(),
        channels::routes(),
        config::routes(),
        resources::routes(),
        definitions::routes(),
        designators::routes(),
        recovery::routes(),
        composites::routes(),
        bluegreen::routes(),
        instances::routes::<KafkaInstance>(),
        instances::routes::<RabbitInstance>(),
        instances::routes::<BusInstance>(),
        accounts::routes(),
        plan::routes(),
        operations::routes(),
        inventory::routes(),
        quotas::routes(),
        rotations::routes(),
        topology::routes(),
        monitoring::routes(),
        service::routes(),
    ];
    features.into_iter().flat_map(|feature| feature.all).collect()
}

/// The status of a get-or-create.
fn created_if(is_new: bool) -> StatusCode {
    if is_new { StatusCode::CREATED } else { StatusCode::OK }
}

fn list_query(call: &Call, filters: &[&str]) -> Result<(ListQuery, Paging), Refusal> {
    let query = ListQuery::new(call.query_pairs().into_owned().collect(), filters)?;
    let paging = Paging { after: query.after()?, limit: query.limit()? };
    Ok((query, paging))
}

fn refuse_query(call: &Call) -> Result<(), Refusal> {
    ListQuery::of(call.query_pairs().into_owned().collect(), &[]).map(drop)
}

/// Of an operations route that takes no parameters.
fn ops_body<T: DeserializeOwned>(call: &Call) -> Result<T, ApiError> {
    refuse_query(call)?;
    Ok(read::json_tree(&call.body)?.decode(UnknownKeys::Refuse)?)
}
