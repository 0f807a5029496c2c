//! RabbitMQ instances, vhosts and what is declared in them.

mod blueprint;
mod command;
mod drift;
mod endpoint;
mod entity;
mod form;
mod plan;
mod vhost;

pub use blueprint::Blueprint;
pub use command::{Command, VhostDocument};
pub use drift::{Inspection, inspect};
pub(crate) use drift::{changed_settings, setting_text};
pub use endpoint::RabbitEndpoint;
pub use entity::{Binding, Body, Kind, Named, Route, Topology};
pub use form::Form;
pub use plan::{Listing, Plan, Step, plan_vhost};
pub use vhost::{Home, Intent, Login, Vhost, VhostRequest};
