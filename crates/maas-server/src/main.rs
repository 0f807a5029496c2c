//! The MaaS control plane.

fn main() {}
