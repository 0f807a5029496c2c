//! The MaaS agent of one namespace.

fn main() {}
