//! Carrying a committed vhost intent to the broker, and recording how it ended.

use std::sync::Arc;

use maas_domain::bluegreen::is_shaped;
use maas_domain::outcome::VhostReport;
use maas_domain::rabbit::{Home, Intent, Vhost};
use maas_domain::{Change, Key, Record};
use maas_store::Action;

use super::halt;
use crate::crash::Window;
use crate::error::Halt;
use crate::session::{Edit, Session};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attempt {
    First,
    /// An earlier one may have done part of the work, so a refusal no longer means that nothing has happened.
    Repeated,
}

impl Session<'_> {
    pub(super) async fn intend(&self, vhost: &Vhost, intent: Intent, action: Action) -> Result<Vhost> {
        let vhost = vhost.intending(intent);
        let edit = self.vhost_edit(&vhost, Some(action));
        self.commit_within_quota(edit, &[Record::Vhost(vhost.clone().into())]).await?;
        Window::VhostIntended.pass();
        Ok(vhost)
    }

    /// Safe to run again from any point. Answers with the vhost as it is stored afterwards, if it is.
    pub(super) async fn converge_vhost(
        &self,
        vhost: Vhost,
        attempt: Attempt,
    ) -> Result<(Option<Vhost>, VhostReport), Halt> {
        let outcome = match (vhost.pending.clone(), &vhost.applied) {
            (Some(Intent::Settle { home, adopts }), _) => self.settle(&vhost, home, adopts).await.map(Some),
            (Some(Intent::Rotate(password)), Some(home)) => {
                self.rotate(Home { password, ..home.clone() }).await.map(Some)
            }
            (Some(Intent::Delete), Some(home)) => self.tear_down(&vhost, home).await.map(|()| None),
            (Some(Intent::Run(commands)), Some(_)) => {
                let (vhost, report) = self.finish_commands(vhost, commands, true).await?;
                return Ok((Some(vhost), report));
            }
            (_, applied) => Ok(applied.clone()),
        };
        let (applied, event) = match &outcome {
            Ok(home) => (home.clone(), None),
            Err(Halt::Refused(_)) => {
                // The user may be gone, or have another password, and look-ups are about to hand it out again.
                let was_touched = attempt == Attempt::Repeated && !matches!(vhost.pending, Some(Intent::Settle { .. }));
                if let Some(home) = vhost.applied.as_ref().filter(|_| was_touched) {
                    self.restore_access(home).await.map_err(Error::from)?;
                }
                (vhost.applied.clone(), Some(Action::Withdraw))
            }
            Err(unknown) => return Err(unknown.clone()),
        };
        Window::VhostConverged.pass();
        let after = applied.is_some().then(|| self.concluded(Vhost { applied, ..vhost.clone() }));
        let mut edit = Edit::new(&self.registry);
        edit.write(after.clone().map_or_else(|| Change::Remove(Key::Vhost(vhost.classifier.clone())), Change::from));
        event.into_iter().for_each(|action| edit.event(action, Record::Vhost(Arc::new(vhost.clone()))));
        self.commit(edit).await?;
        outcome.map(|_| (after, VhostReport::default()))
    }

    /// Without its intent, and marked if its blueprint may have changed with that.
    pub(super) fn concluded(&self, vhost: Vhost) -> Vhost {
        let vhost = Vhost { pending: None, ..vhost };
        Vhost { is_reshaping: is_shaped(&self.control.live.snapshot(), &vhost), ..vhost }
    }

    pub(super) async fn store_vhost(&self, vhost: &Vhost, event: Option<Action>) -> Result<()> {
        self.commit(self.vhost_edit(vhost, event)).await
    }

    fn vhost_edit(&self, vhost: &Vhost, event: Option<Action>) -> Edit {
        let (mut edit, vhost) = (Edit::new(&self.registry), Arc::new(vhost.clone()));
        event.into_iter().for_each(|action| edit.event(action, Record::Vhost(vhost.clone())));
        edit.write(vhost);
        edit
    }

    /// After a refusal, only what this attempt made is removed. A home that is moved from stays as it is.
    async fn settle(&self, vhost: &Vhost, home: Home, adopts: bool) -> Result<Home, Halt> {
        // A new user is no repair, and an entity that the broker no longer takes must not keep the old one in service.
        let stays =
            vhost.applied.as_ref().is_some_and(|old| (&old.instance, &old.name) == (&home.instance, &home.name));
        let made = if stays && adopts { self.restore_access(&home).await } else { self.restore(vhost, &home).await };
        let Err(failure) = made else { return Ok(home) };
        if matches!(failure, Halt::Refused(_)) && self.rehearsal().is_none() {
            let broker = self.rabbit(&home)?;
            let mut removed = broker.delete_user(&home.user).await;
            if removed.is_ok() && !adopts {
                removed = broker.delete_vhost(&home).await;
            }
            match removed.map_err(|error| halt(&home, "undoing a refused creation", error)) {
                Err(Halt::Refused(error)) => tracing::warn!("{error}"),
                removed => removed?,
            }
        }
        Err(failure)
    }

    async fn rotate(&self, home: Home) -> Result<Home, Halt> {
        self.rabbit(&home)?.put_user(&home).await.map_err(|error| halt(&home, "setting the password", error))?;
        Ok(home)
    }

    async fn tear_down(&self, vhost: &Vhost, home: &Home) -> Result<(), Halt> {
        // Its export vhost must stop sending messages here first.
        self.reshape_export(&vhost.classifier).await.map_err(Error::not_the_callers)?;
        let broker = self.rabbit(home)?;
        broker.delete_user(&home.user).await.map_err(|error| halt(home, "deleting its user", error))?;
        Window::VhostUserDeleted.pass();
        let deleted = broker.delete_vhost(home).await.map_err(|error| halt(home, "deleting it", error));
        // A vhost that an operator has protected stays in service, with its user.
        if let Err(Halt::Refused(_)) = deleted {
            self.restore_access(home).await.map_err(Error::from)?;
        }
        deleted?;
        // Last, since a vhost that stays would still need it, and nothing could put it back.
        let rotation = self.registry.rotation(vhost.classifier.namespace()).map_or(&[][..], |it| &it.users);
        for old in rotation {
            if (&old.instance, old.vhost.as_ref()) == (&home.instance, Some(&home.name))
                && let Err(error) = broker.delete_user(&old.user).await
            {
                tracing::warn!(user = old.user, "an old user stays until its rotation ends: {error}");
            }
        }
        Ok(())
    }
}
