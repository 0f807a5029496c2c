//! Reads what one broker knows of a batch of users, and whether users can be managed at all.

use std::collections::HashMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::describe_user_scram_credentials_request::UserName;
use kafka_protocol::messages::{DescribeClientQuotasRequest, DescribeUserScramCredentialsRequest, MetadataRequest};
use maas_domain::kafka::{BrokerUser, Password};

use super::{
    CONSUME_RATE, ITERATIONS, NO_AUTHORIZER, PRODUCE_RATE, SCRAM_SHA_512, USER_ENTITY, acl, left_out, verdict,
};
use crate::KafkaError;
use crate::batcher::{Call, Courier, Outcome};
use crate::link::Link;
use crate::session::Endpoint;

/// A filter names one user or all. The broker walks through all its ACLs either way.
const MOST_ASKED_SINGLY: usize = 8;
const MATCH_NAME: i8 = 0;
const MATCH_ANY_NAME: i8 = 2;

pub(super) enum Question {
    Isolation,
    User(String),
}

impl Call for Question {
    /// Empty for `Isolation`.
    type Reply = BrokerUser;

    fn subject(&self) -> &str {
        if let Self::User(user) = self { user } else { "" }
    }

    fn records(&self) -> usize {
        1
    }

    fn travels_with(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    fn repeats(&self, other: &Self) -> bool {
        self.subject() == other.subject()
    }

    fn commits(&self) -> bool {
        false
    }
}

pub(super) struct Reader {
    pub endpoint: Endpoint,
}

impl Courier for Reader {
    type Call = Question;
    type Session = Link;

    fn connect(&self) -> Result<Link, KafkaError> {
        Link::to_any(&self.endpoint)
    }

    fn is_sound(link: &Link) -> bool {
        link.is_sound()
    }

    fn send(&self, link: &Link, questions: &[Question]) -> Vec<Outcome<Question>> {
        let users: Vec<_> = questions.iter().map(Question::subject).collect();
        let outcomes = link.or_reopened(&self.endpoint, |link| match questions {
            [Question::Isolation] => check_isolation(link).map(|()| vec![Ok(BrokerUser::default())]),
            _ => describe(link, &users),
        });
        outcomes.unwrap_or_else(|error| vec![Err(error); questions.len()])
    }
}

fn check_isolation(link: &Link) -> Result<(), KafkaError> {
    let request = MetadataRequest::default().with_topics(Some(Vec::new()));
    let allowed = link.call(&request.with_include_cluster_authorized_operations(true))?.cluster_authorized_operations;
    // To an admin without Describe, Kafka shows no right at all.
    let lacking = acl::admin_lacks(allowed).join(", ");
    if !lacking.is_empty() {
        return Err(KafkaError::Invalid(format!(
            "the admin cannot manage users, as Kafka does not show it to have {lacking} on the cluster; \
             allow it Alter, Describe, AlterConfigs and DescribeConfigs on the cluster"
        )));
    }
    let reply = link.call(&acl::listing(Some("maas")))?;
    if reply.error_code == ResponseError::SecurityDisabled.code() {
        return Err(KafkaError::Invalid(NO_AUTHORIZER.into()));
    }
    verdict(reply.error_code, reply.error_message.as_ref())
}

/// One outcome for each of the users, which must be distinct.
pub(super) fn describe(link: &Link, users: &[&str]) -> Result<Vec<Result<BrokerUser, KafkaError>>, KafkaError> {
    let mut seen: HashMap<_, _> = users.iter().map(|user| (*user, BrokerUser::default())).collect();
    let filters = if users.len() > MOST_ASKED_SINGLY { vec![None] } else { users.iter().copied().map(Some).collect() };
    for filter in filters {
        add_acls(link, filter, &mut seen)?;
        add_rates(link, filter, &mut seen)?;
    }
    let mut passwords = passwords(link, users)?;
    let outcomes = users.iter().map(|user| {
        let password = passwords.remove(*user).ok_or_else(left_out)??;
        Ok(BrokerUser { password, ..seen.remove(user).ok_or_else(left_out)? })
    });
    Ok(outcomes.collect())
}

fn add_acls(link: &Link, user: Option<&str>, seen: &mut HashMap<&str, BrokerUser>) -> Result<(), KafkaError> {
    let reply = link.call(&acl::listing(user))?;
    verdict(reply.error_code, reply.error_message.as_ref())?;
    for resource in &reply.resources {
        for (user, acl) in resource.acls.iter().filter_map(|entry| acl::recognise(resource, entry)) {
            if let Some(seen) = seen.get_mut(user) {
                seen.rights.acls.insert(acl);
            }
        }
    }
    Ok(())
}

fn add_rates(link: &Link, user: Option<&str>, seen: &mut HashMap<&str, BrokerUser>) -> Result<(), KafkaError> {
    let component = ComponentData::default()
        .with_entity_type(USER_ENTITY.into())
        .with_match_type(if user.is_some() { MATCH_NAME } else { MATCH_ANY_NAME })
        .with_match(user.map(|user| user.to_owned().into()));
    // Strict leaves out the quotas of a user together with a client id.
    let reply =
        link.call(&DescribeClientQuotasRequest::default().with_components(vec![component]).with_strict(true))?;
    verdict(reply.error_code, reply.error_message.as_ref())?;
    for entry in reply.entries.iter().flatten() {
        let user = entry.entity.first().and_then(|entity| entity.entity_name.as_deref());
        let Some(seen) = user.and_then(|user| seen.get_mut(user)) else { continue };
        let rate = |key| entry.values.iter().find(|each| each.key.as_str() == key).map(|each| each.value as u64);
        seen.rights.rates.produce = rate(PRODUCE_RATE);
        seen.rights.rates.consume = rate(CONSUME_RATE);
    }
    Ok(())
}

fn passwords(link: &Link, users: &[&str]) -> Result<HashMap<String, Result<Password, KafkaError>>, KafkaError> {
    let names = users.iter().map(|user| UserName::default().with_name(user.to_string().into()));
    let reply = link.call(&DescribeUserScramCredentialsRequest::default().with_users(Some(names.collect())))?;
    verdict(reply.error_code, reply.error_message.as_ref())?;
    let passwords = reply.results.iter().map(|result| {
        let password = match result.credential_infos.iter().find(|info| info.mechanism == SCRAM_SHA_512) {
            None => Password::Absent,
            Some(info) if info.iterations == i32::from(ITERATIONS) => Password::Ours,
            Some(_) => Password::Foreign,
        };
        (result.user.to_string(), verdict(result.error_code, result.error_message.as_ref()).map(|()| password))
    });
    Ok(passwords.collect())
}
