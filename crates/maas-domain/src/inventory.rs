//! Topics, vhosts and namespaces as an operator lists them.
