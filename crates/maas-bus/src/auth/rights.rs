//! The permission rules.
//!
//! Invariant: no I/O.

use crate::error::{Refusal, Result};
use crate::model::Channel;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    Anonymous,
    User(String),
    /// A key of the channel at hand, by name. No grant or ownership applies to it.
    Key(String),
}

impl Caller {
    pub fn user(&self) -> Option<&str> {
        match self {
            Self::User(uid) => Some(uid),
            _ => None,
        }
    }

    /// As messages and cursors record it.
    pub fn uid(&self) -> Option<String> {
        match self {
            Self::Anonymous => None,
            Self::User(uid) => Some(uid.clone()),
            Self::Key(name) => Some(format!("key:{name}")),
        }
    }

    pub fn unknown() -> Refusal {
        Refusal::Unauthorized("no valid login; send a bearer token, or a key of this channel as a Basic login".into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    GlobalAdmin,
    ChannelAdmin,
    Writer,
    SubscriptionAdmin,
    SubscriptionCreate,
    Reader,
}

impl Permission {
    pub const GLOBAL: &[Self] = &[Self::GlobalAdmin, Self::ChannelAdmin, Self::Reader];
    pub const ON_CHANNEL: &[Self] =
        &[Self::ChannelAdmin, Self::Writer, Self::SubscriptionAdmin, Self::SubscriptionCreate];
    pub const ON_CURSOR: &[Self] = &[Self::Reader];

    pub fn word(self) -> &'static str {
        match self {
            Self::GlobalAdmin => "global_admin",
            Self::ChannelAdmin => "channel_admin",
            Self::Writer => "writer",
            Self::SubscriptionAdmin => "subscription_admin",
            Self::SubscriptionCreate => "subscription_create",
            Self::Reader => "reader",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Admin,
    Write,
    Manage,
    Subscribe,
    /// Also met by `reader`, on the cursor or globally, which the caller of [`Standing::allows`] looks up.
    Read,
    GrantOnCursor,
}

impl Need {
    fn met_by(self) -> &'static [Permission] {
        use Permission::{ChannelAdmin, SubscriptionAdmin, SubscriptionCreate, Writer};
        match self {
            Self::Admin => &[ChannelAdmin],
            Self::Write => &[Writer, ChannelAdmin],
            Self::Manage | Self::Read | Self::GrantOnCursor => &[SubscriptionAdmin, ChannelAdmin],
            Self::Subscribe => &[SubscriptionCreate, SubscriptionAdmin, ChannelAdmin],
        }
    }
}

/// A caller's place on one channel.
#[derive(Debug)]
pub struct Standing {
    pub caller: Caller,
    pub channel: Channel,
    /// The words of its grants on the channel.
    pub granted: Vec<String>,
}

impl Standing {
    pub fn allows(&self, need: Need) -> bool {
        match &self.caller {
            Caller::Key(_) => !matches!(need, Need::Admin | Need::GrantOnCursor),
            Caller::Anonymous => !self.channel.authentication_required && !self.channel.permission_required,
            Caller::User(uid) => {
                !self.channel.permission_required
                    || self.channel.owner_uid.as_ref() == Some(uid)
                    || need.met_by().iter().any(|permission| self.granted.iter().any(|word| word == permission.word()))
            }
        }
    }

    pub fn require(&self, need: Need) -> Result<()> {
        if self.allows(need) { Ok(()) } else { Err(self.refusal(need)) }
    }

    pub fn refusal(&self, need: Need) -> Refusal {
        let problem = match &self.caller {
            Caller::Anonymous => return Caller::unknown(),
            Caller::Key(_) => "a key publishes and subscribes, but does not configure its channel or grant".to_owned(),
            Caller::User(uid) => {
                let reader = (need == Need::Read).then_some(&Permission::Reader);
                let words: Vec<&str> = reader.into_iter().chain(need.met_by()).map(|one| one.word()).collect();
                format!("{uid} needs {} for this; ask the channel's owner for a grant", words.join(" or "))
            }
        };
        Refusal::Unauthorized(problem)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{select, subsequence};
    use proptest::test_runner::RngSeed;

    use super::*;

    const NEEDS: [Need; 6] = [Need::Admin, Need::Write, Need::Manage, Need::Subscribe, Need::Read, Need::GrantOnCursor];

    fn allowed(caller: Caller, granted: &[Permission]) -> Vec<Need> {
        let channel = Channel { owner_uid: Some("key:owner".into()), permission_required: true, ..Channel::default() };
        let standing = Standing { caller, channel, granted: granted.iter().map(|one| one.word().to_owned()).collect() };
        NEEDS.into_iter().filter(|need| standing.allows(*need)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn grants_add_up_and_only_for_users(granted in subsequence(Permission::ON_CHANNEL, 0..=4), need in select(&NEEDS)) {
            let user = |granted: &[Permission]| allowed(Caller::User("other".into()), granted).contains(&need);

            prop_assert_eq!(user(&granted), granted.iter().any(|one| user(&[*one])));
            prop_assert_eq!(allowed(Caller::Anonymous, &granted), []);
            prop_assert_eq!(allowed(Caller::Key("owner".into()), &granted), [Need::Write, Need::Manage, Need::Subscribe, Need::Read]);
        }
    }
}
