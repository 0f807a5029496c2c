//! RabbitMQ instances, vhosts and what is declared in them.

mod command;
mod endpoint;
mod entity;
mod form;
mod plan;
mod vhost;

pub use command::{Command, VhostDocument};
pub use endpoint::RabbitEndpoint;
pub use entity::{Binding, Body, Kind, Named, Route, Topology};
pub use form::Form;
pub use plan::{Listing, Step, plan_vhost};
pub use vhost::{Home, Intent, Login, Vhost, VhostRequest};
