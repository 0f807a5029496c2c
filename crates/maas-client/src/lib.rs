//! An async client of the MaaS API.
