//! The maas command line.

fn main() {}
