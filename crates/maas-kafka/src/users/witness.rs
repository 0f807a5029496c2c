//! Asks every live broker whether a change has reached it. Each applies the controller's log at its own pace.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use maas_domain::Secret;
use maas_domain::kafka::{Acl, BrokerUser, Mechanism, Password, Rates, Sasl, UserStep};

use super::read::describe;
use crate::KafkaError;
use crate::batcher::{Call, Courier, Outcome};
use crate::link::{Link, address_of};
use crate::session::Endpoint;

/// What some steps leave behind. It says nothing of what they do not touch.
#[derive(Default)]
pub(super) struct Effect {
    user: String,
    /// `Some(None)` once it is deleted.
    password: Option<Option<Secret>>,
    rates: Option<Rates>,
    /// Whether each is present.
    acls: BTreeMap<Acl, bool>,
    has_no_other_acls: bool,
}

impl Effect {
    pub fn of(user: &str, steps: &[UserStep]) -> Self {
        let mut effect = Self { user: user.into(), ..Self::default() };
        for step in steps {
            match step {
                UserStep::SetRates(rates) => effect.rates = Some(*rates),
                UserStep::Revoke(acls) => effect.acls.extend(acls.iter().map(|acl| (acl.clone(), false))),
                UserStep::Allow(acls) => effect.acls.extend(acls.iter().map(|acl| (acl.clone(), true))),
                UserStep::SetPassword(password) => effect.password = Some(Some(password.clone())),
                UserStep::Remove => {
                    effect.password = Some(None);
                    effect.rates = Some(Rates::default());
                    effect.acls.clear();
                    effect.has_no_other_acls = true;
                }
            }
        }
        effect
    }

    fn shows_in(&self, BrokerUser { password, rights }: &BrokerUser) -> bool {
        let kind = |set: &Option<Secret>| if set.is_some() { Password::Ours } else { Password::Absent };
        // Kafka keeps a rate as a double.
        let kept = |rates: Rates| [rates.produce, rates.consume].map(|rate| rate.map(|rate| rate as f64));
        self.password.as_ref().is_none_or(|set| kind(set) == *password)
            && self.rates.is_none_or(|rates| kept(rates) == kept(rights.rates))
            && self.acls.iter().all(|(acl, is_present)| rights.acls.contains(acl) == *is_present)
            && (!self.has_no_other_acls || rights.acls.iter().all(|acl| self.acls.contains_key(acl)))
    }
}

impl Call for Arc<Effect> {
    /// Why it is not yet known to be everywhere.
    type Reply = Option<String>;

    fn subject(&self) -> &str {
        &self.user
    }

    fn records(&self) -> usize {
        // A login takes milliseconds, and the rest of the batch waits for it.
        if let Some(Some(_)) = self.password { 100 } else { 1 }
    }

    fn travels_with(&self, _: &Self) -> bool {
        true
    }

    fn repeats(&self, _: &Self) -> bool {
        false
    }

    fn commits(&self) -> bool {
        false
    }
}

pub(super) struct Witness {
    pub endpoint: Endpoint,
}

pub(super) struct Links {
    any: Link,
    by_address: RefCell<HashMap<String, Link>>,
}

impl Courier for Witness {
    type Call = Arc<Effect>;
    type Session = Links;

    fn connect(&self) -> Result<Links, KafkaError> {
        Ok(Links { any: Link::to_any(&self.endpoint)?, by_address: RefCell::default() })
    }

    fn is_sound(links: &Links) -> bool {
        links.any.is_sound()
    }

    fn send(&self, links: &Links, effects: &[Arc<Effect>]) -> Vec<Outcome<Arc<Effect>>> {
        let addresses: Vec<_> = match links.any.or_reopened(&self.endpoint, Link::metadata) {
            Ok(listed) if listed.brokers.is_empty() => {
                return vec![Ok(Some("no broker is listed".into())); effects.len()];
            }
            Ok(listed) => listed.brokers.iter().map(address_of).collect(),
            Err(error) => return vec![Err(error); effects.len()],
        };
        let mut kept = links.by_address.borrow_mut();
        kept.retain(|address, _| addresses.contains(address));
        let users: Vec<_> = effects.iter().map(Call::subject).collect();
        let mut outcomes = vec![Ok(None); effects.len()];
        for address in &addresses {
            let sights = self.ask(&mut kept, address, &users).unwrap_or_else(|error| vec![Err(error); users.len()]);
            for ((outcome, effect), sight) in outcomes.iter_mut().zip(effects).zip(sights) {
                if *outcome != Ok(None) {
                    continue;
                }
                *outcome = match sight {
                    Ok(seen) if effect.shows_in(&seen) => Ok(self.refused_login(address, effect)),
                    Ok(_) => Ok(Some(format!("{address} does not show it"))),
                    // A broker that has died stays listed until the controller notices.
                    Err(KafkaError::Unavailable(cause)) => Ok(Some(cause)),
                    Err(error) => Err(error),
                };
            }
        }
        outcomes
    }
}

impl Witness {
    fn ask(
        &self,
        kept: &mut HashMap<String, Link>,
        address: &str,
        users: &[&str],
    ) -> Result<Vec<Result<BrokerUser, KafkaError>>, KafkaError> {
        // The broker may have closed a kept connection.
        let reused = kept.remove(address).map(|link| (describe(&link, users), link));
        let (sights, link) = match reused.filter(|(_, link)| link.is_sound()) {
            Some(answered) => answered,
            None => Link::open(&self.endpoint, &[address.into()]).map(|link| (describe(&link, users), link))?,
        };
        if link.is_sound() {
            kept.insert(address.into(), link);
        }
        sights
    }

    /// A broker describes a password a moment before it accepts it, and describes an old one just the same. Only a
    /// login tells, which can be tried where the admin's listener is known to offer SCRAM.
    fn refused_login(&self, address: &str, effect: &Effect) -> Option<String> {
        let password = effect.password.clone().flatten().filter(|_| offers_scram(&self.endpoint))?;
        let (mut endpoint, mechanism) = (self.endpoint.clone(), Mechanism::ScramSha512);
        endpoint.connection.sasl = Some(Sasl { mechanism, username: effect.user.clone(), password });
        match Link::open(&endpoint, &[address.into()]) {
            Ok(_) => None,
            Err(KafkaError::Unavailable(cause)) => Some(cause),
            Err(error) => Some(error.to_string()),
        }
    }
}

pub(super) fn offers_scram(endpoint: &Endpoint) -> bool {
    endpoint.connection.sasl.as_ref().is_some_and(|login| login.mechanism == Mechanism::ScramSha512)
}

#[cfg(test)]
mod tests {
    use maas_domain::kafka::Rights;

    use super::*;

    #[test]
    fn an_effect_covers_what_its_steps_touch_and_the_last_step_counts() {
        let (a, b) = (Acl::Groups("a".into()), Acl::Groups("b".into()));
        let shows = |steps: &[UserStep], password, acls: &[&Acl]| {
            let rights = Rights { acls: acls.iter().copied().cloned().collect(), ..Rights::default() };
            Effect::of("shop", steps).shows_in(&BrokerUser { password, rights })
        };
        let (allow, revoke) = (UserStep::Allow(vec![a.clone()]), UserStep::Revoke(vec![a.clone()]));

        assert!(shows(&[revoke.clone(), allow.clone()], Password::Foreign, &[&a, &b]));
        assert!(!shows(&[allow.clone(), revoke], Password::Absent, &[&a]));
        assert!(shows(&[UserStep::Remove, allow.clone()], Password::Absent, &[&a]));
        assert!(!shows(&[UserStep::Remove, allow], Password::Absent, &[&a, &b]));
        assert!(!shows(&[UserStep::Remove], Password::Ours, &[]));
        assert!(!shows(&[UserStep::SetPassword(Secret::new("x"))], Password::Foreign, &[]));
        assert!(!shows(&[UserStep::SetRates(Rates { produce: Some(1), consume: None })], Password::Ours, &[]));
    }
}
