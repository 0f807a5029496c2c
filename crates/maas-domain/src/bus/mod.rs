//! Bus instances, and the channels on them.

mod channel;
mod drift;
mod endpoint;
mod request;
mod search;

pub use channel::{Channel, Intent, Login, Settings};
pub use drift::{KeyState, Seen};
pub use endpoint::BusEndpoint;
pub use request::{ChannelRequest, Wishes};
pub use search::Criteria;
