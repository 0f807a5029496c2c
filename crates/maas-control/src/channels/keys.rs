//! A channel's part in a rotation: a new key first, and the old one's removal when the grace ends.

use maas_domain::bus::{Intent, Login};
use maas_domain::rotation::Rotation;
use maas_domain::{Classifier, Record};
use maas_store::Action;

use super::bus_fault;
use crate::{Control, Op, Result, new_password};

const PREFIX: &str = "maas.";
const RANDOM_BYTES: usize = 5;

/// Whether a key has a name such as a rotation gives.
pub(super) fn is_of_a_rotation(user: &str) -> bool {
    user.strip_prefix(PREFIX).and_then(|rest| hex::decode(rest).ok()).is_some_and(|it| it.len() == RANDOM_BYTES)
}

impl Control {
    pub(crate) async fn replace_channel_key(
        &self,
        op: &Op,
        classifier: &Classifier,
        rotation: &Rotation,
    ) -> Result<()> {
        let session = self.begin_on_channel(op, classifier).await?;
        session
            .run(async {
                let known = session.settled_channel(classifier).await?;
                let Some(channel) = known.filter(|it| rotation.replaces(&it.login.user)) else { return Ok(()) };
                session.observe_channel(&channel).await?;
                let user = format!("{PREFIX}{}", hex::encode(rand::random::<[u8; RANDOM_BYTES]>()));
                let intended = channel.intending(Intent::Rekey(Login { user, password: new_password() }));
                let fields = Record::Channel(intended.clone().into()).changed_fields(&session.registry);
                session.change_channel(intended, Action::Update, fields).await.map(drop)
            })
            .await
    }

    /// A channel that was deleted has taken its keys with it, and one that was made anew may have that name in service.
    pub(crate) async fn remove_channel_key(&self, op: &Op, classifier: &Classifier, user: &str) -> Result<()> {
        let session = self.begin_on_channel(op, classifier).await?;
        session
            .run(async {
                let known = session.settled_channel(classifier).await?;
                let Some(channel) = known.filter(|it| it.login.user != user) else { return Ok(()) };
                let deleted = session.bus(&channel)?.delete_key(&channel, user).await;
                deleted.map_err(|error| bus_fault(&channel, "removing an old key", &error))
            })
            .await
    }
}
