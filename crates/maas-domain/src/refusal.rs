//! Why the rules turn a request down. A refused request changes nothing.

/// Each text names the cause and, where there is one, the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    /// Required fields that are missing, one sentence each.
    #[error("{}", .0.join(" "))]
    Violations(Vec<String>),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Gone(String),
}

impl Refusal {
    /// Refuses unless each `(field, value)` has a value.
    pub fn require(fields: &[(&str, &str)]) -> Result<(), Self> {
        let missing = fields.iter().filter(|(_, value)| value.is_empty());
        let violations: Vec<_> = missing.map(|(field, _)| format!("{field} is required")).collect();
        if violations.is_empty() { Ok(()) } else { Err(Self::Violations(violations)) }
    }
}
