//! The store on a real PostgreSQL, with a scratch database for each test.

mod commits;
mod feed;
mod fixtures;
mod keys;
mod leases;
mod scratch;
mod storage;
