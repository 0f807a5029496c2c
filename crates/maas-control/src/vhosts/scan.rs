//! The drift scan of one RabbitMQ instance.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt, future, stream};
use maas_domain::bluegreen::blueprint;
use maas_domain::drift::{Difference, Finding, Mark, Outcome};
use maas_domain::rabbit::{Home, Inspection, Topology, Vhost, inspect};
use maas_domain::{Classifier, Record, Registry};
use maas_rabbit::{Access, RabbitError};
use maas_store::Action;

use super::broker_fault;
use super::contents::take_stages;
use crate::crash::Window;
use crate::drift::{Scan, Survey};
use crate::session::{Edit, Session};
use crate::{Error, Result};

const VHOSTS_AT_ONCE: usize = 4;
/// A vhost looks lost while it is still being deleted, and the broker would remove the files of one made meanwhile.
const DELETION_GRACE: Duration = Duration::from_secs(3);

/// A difference, with why it stays unless it is to be repaired.
type Judged = (Difference, Option<Outcome>);

struct Surveyed {
    classifier: Classifier,
    home: Home,
    outcomes: Vec<Judged>,
    /// There is something to repair, or another mark to store.
    needs_lease: bool,
}

impl Surveyed {
    fn findings(self) -> impl Iterator<Item = Finding> {
        self.outcomes.into_iter().map(move |(difference, outcome)| Finding {
            instance: self.home.instance.clone(),
            namespace: self.classifier.namespace().to_owned(),
            vhost: Some(self.home.name.clone()),
            difference,
            outcome: outcome.unwrap_or_else(|| Outcome::Left("the broker stopped answering".into())),
        })
    }
}

impl Scan<'_> {
    pub(crate) async fn survey_vhosts(&self) -> Result<Survey> {
        let registry = self.control.live.snapshot();
        let classifiers: Vec<_> =
            registry.vhosts(self.scope).into_iter().map(|vhost| vhost.classifier.clone()).collect();
        drop(registry);
        let outage = &OnceLock::new();
        let looks = stream::iter(classifiers).map(|classifier| self.survey_vhost(classifier, outage));
        let mut surveyed: Vec<_> = looks.buffered(VHOSTS_AT_ONCE).try_filter_map(future::ok).try_collect().await?;
        let is_shut_out =
            |(difference, outcome): &Judged| outcome.is_none() && ["vhost", "permission"].contains(&difference.kind);
        if surveyed.iter().flat_map(|each| &each.outcomes).any(is_shut_out) {
            tokio::time::sleep(DELETION_GRACE).await;
        }
        let due = surveyed.iter_mut().filter(|each| each.needs_lease && self.may_write()).map(Ok).collect::<Vec<_>>();
        let mending =
            stream::iter(due).try_for_each_concurrent(VHOSTS_AT_ONCE, |each| self.mend_surveyed(each, outage));
        mending.boxed().await?;
        Ok(Survey {
            findings: surveyed.into_iter().flat_map(Surveyed::findings).collect(),
            outage: outage.get().cloned(),
            left_out: 0,
        })
    }

    async fn survey_vhost(&self, classifier: Classifier, outage: &OnceLock<Error>) -> Result<Option<Surveyed>> {
        let registry = self.control.live.snapshot();
        let Some((vhost, home)) = self.at_rest(&registry, &classifier) else { return Ok(None) };
        let outcomes = self.judge(&registry, vhost, home, outage).await?;
        let needs_lease = outcomes.iter().any(|(_, outcome)| outcome.is_none())
            || vhost.mark != worst(outcomes.iter().map(|(difference, _)| difference))
            || vhost.is_under_repair;
        Ok(Some(Surveyed { classifier, home: home.clone(), outcomes, needs_lease }))
    }

    async fn mend_surveyed(&self, surveyed: &mut Surveyed, outage: &OnceLock<Error>) -> Result<()> {
        if outage.get().is_none() {
            let session = self.control.begin_on_vhost(self.op, &surveyed.classifier).await?;
            surveyed.outcomes = session.run(self.mend(&session, &surveyed.classifier, outage)).await?;
        }
        Ok(())
    }

    /// One that a change is working on, or has yet to finish, is left to that.
    fn at_rest<'a>(&self, registry: &'a Registry, classifier: &Classifier) -> Option<(&'a Arc<Vhost>, &'a Home)> {
        let vhost = registry.vhost(classifier).filter(|vhost| vhost.pending.is_none() && !vhost.is_reshaping)?;
        let is_switching = registry.release(classifier.namespace()).is_some_and(|release| release.pending.is_some())
            || registry.domain_of(classifier.namespace()).is_some_and(|domain| domain.pending.is_some());
        Some((vhost, vhost.served().filter(|home| home.instance == self.instance && !is_switching)?))
    }

    async fn judge(
        &self,
        registry: &Registry,
        vhost: &Vhost,
        home: &Home,
        outage: &OnceLock<Error>,
    ) -> Result<Vec<Judged>> {
        let unknown =
            |cause: &Error| vec![(Difference::unknown("vhost", &home.name), Some(Outcome::Left(cause.to_string())))];
        if let Some(cause) = outage.get() {
            return Ok(unknown(cause));
        }
        let differences = match self.look(registry, vhost, home).await? {
            Ok(inspection) => inspection.differences,
            Err(error @ RabbitError::Unavailable(_)) => {
                return Ok(unknown(outage.get_or_init(|| Error::Broker(error.to_string()))));
            }
            Err(error) => return Ok(unknown(&broker_fault(home, "looking at it", error))),
        };
        let obstacle = self.mandate.obstacle(registry, self.broker, self.instance, vhost.classifier.namespace());
        let judged = differences.into_iter().map(|difference| {
            let outcome = if difference.is_repairable {
                obstacle.clone().map(Outcome::Left)
            } else {
                Some(Outcome::unrepairable())
            };
            (difference, outcome)
        });
        Ok(judged.collect())
    }

    /// Without a way in, the contents cannot be listed.
    async fn look(&self, registry: &Registry, vhost: &Vhost, home: &Home) -> Result<Result<Inspection, RabbitError>> {
        let (broker, blueprint) = (self.control.brokers.rabbit(registry, &home.instance)?, blueprint(registry, vhost));
        let looking = async {
            let differences = lost_access(home, broker.observe_access(home).await?);
            if !differences.is_empty() || [&vhost.declared, &blueprint.want] == [&Topology::default(); 2] {
                return Ok(Inspection { differences, stages: Vec::new() });
            }
            let seen = broker.vhost(home).observe().await?;
            inspect(&vhost.declared, blueprint, &seen).map_err(|refusal| RabbitError::Invalid(refusal.to_string()))
        };
        Ok(looking.await)
    }

    /// Looks again under the lease, repairs what it may, and stores the mark.
    async fn mend(
        &self,
        session: &Session<'_>,
        classifier: &Classifier,
        outage: &OnceLock<Error>,
    ) -> Result<Vec<Judged>> {
        let registry = &*session.registry;
        let Some((stored, home)) = self.at_rest(registry, classifier) else { return Ok(Vec::new()) };
        let mut outcomes = self.judge(registry, stored, home, outage).await?;
        let due: Vec<_> = outcomes.extract_if(.., |(_, outcome)| outcome.is_none()).map(|(due, _)| due).collect();
        let mut vhost = Vhost { is_under_repair: false, ..Vhost::clone(stored) };
        let (mut edit, subject) = (Edit::new(registry), || Record::Vhost(stored.clone()));
        let fields = |differences: &[Difference]| differences.iter().flat_map(Difference::as_fields).collect();
        if !due.is_empty() {
            // The event comes first, so that no crash can hide a repair. One that keeps failing has only one.
            if !stored.is_under_repair {
                let mut announcement = Edit::new(registry);
                announcement.event_with(Action::Repair, subject(), fields(&due));
                announcement.write(Vhost { is_under_repair: true, mark: worst(&due), ..vhost.clone() });
                session.commit(announcement).await?;
                Window::RepairAnnounced.pass();
            }
            let cause = self
                .repair(session, stored, home)
                .await
                .map_or_else(|error| error.to_string(), |()| "it was undone".into());
            outcomes = self.judge(registry, stored, home, outage).await?;
            let is_known = outcomes.iter().all(|(difference, _)| difference.mark != Mark::Unknown);
            let is_left =
                |due: &Difference| outcomes.iter().any(|(left, _)| (left.kind, &left.name) == (due.kind, &due.name));
            let repaired: Vec<_> = due.into_iter().filter(|due| is_known && !is_left(due)).collect();
            if stored.is_under_repair && !repaired.is_empty() {
                edit.event_with(Action::Repair, subject(), fields(&repaired));
            }
            vhost.is_under_repair = !is_known || outcomes.iter().any(|(_, outcome)| outcome.is_none());
            for (_, outcome) in &mut outcomes {
                outcome.get_or_insert(Outcome::Left(cause.clone()));
            }
            outcomes.extend(repaired.into_iter().map(|difference| (difference, Some(Outcome::Repaired))));
        }
        let left = outcomes.iter().filter(|(_, outcome)| *outcome != Some(Outcome::Repaired));
        vhost.mark = worst(left.map(|(difference, _)| difference));
        if session.fresh().await?.vhost(classifier).is_some_and(|now| **now != vhost) {
            edit.write(vhost);
        }
        session.commit(edit).await.map(|()| outcomes)
    }

    /// On the broker that the lease's registry names, even if the instance's address is changed meanwhile.
    async fn repair(&self, session: &Session<'_>, vhost: &Vhost, home: &Home) -> Result<()> {
        let broker = self.control.brokers.rabbit(&session.registry, &home.instance)?;
        let failed = |error| broker_fault(home, "repairing it", error);
        broker.grant_access(home, broker.observe_access(home).await.map_err(failed)?).await.map_err(failed)?;
        let stages = self.look(&session.registry, vhost, home).await?.map_err(failed)?.stages;
        Ok(take_stages(session.api(&broker, home), home, stages).await?)
    }
}

/// Permissions go with their vhost or user, and are then no loss of their own.
fn lost_access(home: &Home, seen: Access) -> Vec<Difference> {
    let parts = [
        (!seen.vhost, "vhost", &home.name),
        (!seen.login, "user", &home.user),
        (seen.vhost && seen.login && !seen.permissions, "permission", &home.user),
    ];
    parts.into_iter().filter(|(is_lost, ..)| *is_lost).map(|(_, kind, name)| Difference::lost(kind, name)).collect()
}

fn worst<'a>(differences: impl IntoIterator<Item = &'a Difference>) -> Option<Mark> {
    differences.into_iter().map(|difference| difference.mark).max()
}
