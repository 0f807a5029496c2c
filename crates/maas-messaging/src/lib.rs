//! Publish and subscribe by topic, and leave the broker to configuration. It runs on Tokio.
//!
//! ```
//! use maas_messaging::{Config, Message, Messaging, Subscription};
//!
//! # #[tokio::main] async fn main() -> maas_messaging::Result<()> {
//! let config = Config::from_yaml("transports: [{name: main, kind: in-process, rootContexts: [fleet]}]")?;
//! let messaging = Messaging::builder().start(config).await?;
//!
//! let _subscribed = messaging.subscribe(Subscription::to("fleet/*/van*"), async |received| {
//!     println!("{}: {:?}", received.topic, received.message.text());
//!     Ok(())
//! }).await?;
//!
//! messaging.publish("fleet/leeds/van-17", Message::new("left the depot")).await?;
//! messaging.shutdown().await;
//! # Ok(()) }
//! ```
//!
//! A topic's first level is its **root context**, which the [`Config`] binds to a transport. [`Messaging::reconfigure`]
//! moves it to another while the application runs.
//!
//! | `kind` and cargo feature | Carried by | Delivery |
//! |---|---|---|
//! | `kafka`, `rabbit`, `bus` | A topic, vhost or channel that MaaS hands out | At least once |
//! | `direct` | TCP from producer to consumer | At most once, to one consumer |
//! | `multicast` | ZooKeeper | To every connected subscriber |
//! | `in-process` (default) | Memory, for tests | At least once, while the process lives |
//!
//! The module [`transport`] is for adding your own.

#![warn(missing_docs)]

mod config;
mod context;
mod error;
mod hub;
mod matcher;
mod message;
mod pattern;
mod template;
mod topic;
pub mod transport;
mod transports;

pub use config::{Config, Instance};
pub use context::Context;
pub use error::{BoxError, Error, Result};
pub use hub::{Builder, Draining, Messaging, Subscribed, Subscription};
pub use matcher::Matcher;
pub use message::{Envelope, Message};
pub use pattern::{Level, Pattern};
pub use template::{Destination, Template};
pub use topic::{Topic, encode_level};
pub use transport::receipt::Receipt;
pub use transport::root::Counts;
#[cfg(feature = "direct")]
pub use transports::direct;
#[cfg(feature = "in-process")]
pub use transports::in_process::InProcess;
