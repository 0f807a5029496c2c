//! Every route, one module a feature.

mod accounts;
mod bluegreen;
mod composites;
mod config;
mod definitions;
mod designators;
mod instances;
mod inventory;
mod monitoring;
mod operations;
pub mod plan;
mod recovery;
mod rendered;
mod resources;
mod service;
mod topics;
mod vhosts;

use http::StatusCode;
use maas_api::instances::{KafkaInstance, RabbitInstance};

use crate::http::Route;

pub fn all() -> Vec<Route> {
    let features = [
        topics::routes(),
        vhosts::routes(),
        config::routes(),
        resources::routes(),
        definitions::routes(),
        designators::routes(),
        recovery::routes(),
        composites::routes(),
        bluegreen::routes(),
        instances::routes::<KafkaInstance>(),
        instances::routes::<RabbitInstance>(),
        accounts::routes(),
        plan::routes(),
        operations::routes(),
        inventory::routes(),
        monitoring::routes(),
        service::routes(),
    ];
    features.into_iter().flat_map(|feature| feature.all).collect()
}

/// The status of a get-or-create.
fn created_if(is_new: bool) -> StatusCode {
    if is_new { StatusCode::CREATED } else { StatusCode::OK }
}
