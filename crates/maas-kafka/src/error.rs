//! What can go wrong, sorted by what the caller may conclude from it.

use rdkafka::types::RDKafkaErrorCode as Code;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KafkaError {
    /// The controller's own answer, which alone proves that a name is taken.
    #[error("the topic already exists on the broker")]
    AlreadyExists,
    /// The name differs from an existing topic's only in `.` versus `_`.
    #[error("{0}")]
    Collides(String),
    /// The topic to alter or grow is not there.
    #[error("the topic does not exist on the broker")]
    Absent,
    /// A firm refusal of the caller's input. Nothing was done.
    #[error("{0}")]
    Invalid(String),
    /// A firm refusal of our admin. Nothing was done.
    #[error("Kafka denied the request: {0}")]
    Denied(String),
    /// No answer, or a failed connection or login. The outcome is unknown.
    #[error("Kafka is unavailable: {0}")]
    Unavailable(String),
    /// The instance's addresses, certificates or credentials cannot be used. Nothing was sent.
    #[error("the Kafka connection settings cannot be used: {0}")]
    BadConnection(String),
}

/// An error as the broker or librdkafka reported it.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub code: Code,
    pub message: String,
}

impl Fault {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { code: Code::InvalidArgument, message: message.into() }
    }
}

/// For the fault of one topic. Only codes that are known to be firm count as refusals.
impl From<Fault> for KafkaError {
    fn from(Fault { code, message }: Fault) -> Self {
        match code {
            Code::TopicAlreadyExists => Self::AlreadyExists,
            Code::UnknownTopicOrPartition => Self::Absent,
            // A collision has no code of its own.
            Code::InvalidTopic if message.contains("collides with") => Self::Collides(message),
            Code::InvalidArgument
            | Code::InvalidConfig
            | Code::InvalidPartitions
            | Code::InvalidReplicaAssignment
            | Code::InvalidReplicationFactor
            | Code::InvalidRequest
            | Code::InvalidTopic
            | Code::PolicyViolation => Self::Invalid(message),
            Code::ClusterAuthorizationFailed | Code::TopicAuthorizationFailed | Code::TopicDeletionDisabled => {
                Self::Denied(message)
            }
            _ => Self::Unavailable(message),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(code: Code, message: &str) -> KafkaError {
        Fault { code, message: message.into() }.into()
    }

    #[test]
    fn a_collision_is_told_from_a_bad_name() {
        let collision = "Topic 'a_b' collides with existing topic: a.b";
        assert_eq!(sorted(Code::InvalidTopic, collision), KafkaError::Collides(collision.into()));
        assert_eq!(sorted(Code::InvalidTopic, "illegal name"), KafkaError::Invalid("illegal name".into()));
    }

    #[test]
    fn refusals_of_the_admin_are_not_blamed_on_the_input() {
        for code in [Code::TopicAuthorizationFailed, Code::ClusterAuthorizationFailed, Code::TopicDeletionDisabled] {
            assert_eq!(sorted(code, "no"), KafkaError::Denied("no".into()));
        }
    }

    #[test]
    fn anything_not_known_to_be_firm_leaves_the_outcome_unknown() {
        for code in [Code::RequestTimedOut, Code::NotController, Code::Unknown, Code::ThrottlingQuotaExceeded] {
            assert_eq!(sorted(code, "later"), KafkaError::Unavailable("later".into()));
        }
    }
}
