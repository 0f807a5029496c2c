"""Random changes on two replicas, under kills and cut links, and then an audit."""
