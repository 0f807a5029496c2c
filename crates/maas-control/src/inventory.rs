//! Who owns and who uses each topic and vhost.
