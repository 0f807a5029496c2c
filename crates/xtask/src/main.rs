//! Development commands: cargo xtask (internal).

fn main() {}
