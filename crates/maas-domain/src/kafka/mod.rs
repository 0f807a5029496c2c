//! Kafka instances and topics.

mod broker;
mod connection;
mod criteria;
mod decide;
mod definition;
mod drift;
mod endpoint;
mod grant;
mod naming;
mod plan;
mod principal;
mod reach;
mod replicas;
mod rights;
mod settings;
mod template;
mod topic;

pub use broker::{Assignment, Broker, BrokerId, BrokerTopic, Configs, NewTopic, TopicStep};
pub use connection::{Connection, Identity, Mechanism, Sasl, Tls};
pub use criteria::Criteria;
pub use decide::{Decision, Origin, TopicRequest, settle_sharing};
pub use definition::{Definition, DefinitionKind};
pub use endpoint::{Credential, Credentials, Isolated, KafkaEndpoint, Protocol};
pub use grant::{Access, Grant, Grants, MAX_GRANTS};
pub use naming::{names_namespace, topic_name};
pub use plan::{has_converged, plan_topic, undo_configs};
pub use principal::{Login, Principal, Seat};
pub(crate) use reach::Openings;
pub use reach::{Stamp, concerned};
pub use replicas::{is_assigned, plan_replicas, wants_other_replicas};
pub use rights::{Acl, BrokerUser, Password, Rates, Right, Rights, UserStep};
pub use settings::{Factor, MAX_PARTITIONS, Settings};
pub use template::{Template, TemplateName};
pub use topic::{Intent, Spec, Topic};
