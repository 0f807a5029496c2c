//! Who a caller is, and what it may do.

mod config;
mod identity;
mod remote;
mod rights;

pub use config::AuthConfig;
pub use identity::{Authenticator, Digest, Login};
pub use rights::{Caller, Need, Permission, Standing};
