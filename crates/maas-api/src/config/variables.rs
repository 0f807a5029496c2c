//! The four `${…}` variables, which are expanded as plain text before a config is parsed.

use maas_domain::Registry;

use crate::read::{MAX_BODY_BYTES, ReadError};

#[derive(Clone, Copy, Debug)]
pub struct Variables<'a> {
    pub namespace: &'a str,
    origin: &'a str,
    peer: &'a str,
}

impl<'a> Variables<'a> {
    pub fn new(registry: &'a Registry, namespace: &'a str) -> Self {
        let [origin, peer] = registry.domain_of(namespace).map_or([namespace; 2], |domain| domain.sides());
        Self { namespace, origin, peer }
    }

    /// Any other variable stays as it was written.
    pub fn expand(&self, text: &str) -> Result<String, ReadError> {
        let values = [
            ("NAMESPACE}", self.namespace),
            ("ENV_NAMESPACE}", self.namespace),
            ("ORIGIN_NAMESPACE}", self.origin),
            ("PEER_NAMESPACE}", self.peer),
        ];
        let mut parts = text.split("${");
        let mut expanded = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let known = values.iter().find_map(|(name, value)| Some([*value, part.strip_prefix(name)?]));
            expanded.extend(known.unwrap_or(["${", part]));
            if expanded.len() > text.len() + MAX_BODY_BYTES {
                return Err(ReadError::new("the config is too large with its variables expanded; split it"));
            }
        }
        Ok(expanded)
    }
}
