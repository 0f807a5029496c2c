//! Blue/green domains: two namespaces that run two versions of one application.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Domain {
    pub origin: String,
    pub peer: String,
    pub controller: Option<String>,
}

impl Domain {
    pub fn sides(&self) -> [&str; 2] {
        [&self.origin, &self.peer]
    }

    pub fn members(&self) -> impl Iterator<Item = &str> {
        self.sides().into_iter().chain(self.controller.as_deref())
    }

    /// The other side. The controller counts as origin.
    pub fn twin_of(&self, namespace: &str) -> &str {
        if namespace == self.peer { &self.origin } else { &self.peer }
    }
}
