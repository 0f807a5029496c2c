"""Times a server beside the floor for the same work, in one run. `cargo xtask bench` builds it and runs this."""
