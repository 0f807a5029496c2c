//! Bringing the broker to what a vhost's record says. Creation, moves, documents and recovery all end here.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use maas_domain::Record;
use maas_domain::rabbit::{Home, Step, Topology, Vhost, plan_vhost};
use maas_rabbit::{RabbitError, VhostApi};
use maas_store::Action;

use super::halt;
use crate::Result;
use crate::error::Halt;
use crate::session::{Edit, Session};

const CALLS_AT_ONCE: usize = 8;

impl Session<'_> {
    pub(super) async fn recover_vhost(&self, vhost: &Vhost, home: &Home) -> Result<()> {
        let mut edit = Edit::new(&self.registry);
        if self.restore(vhost, home).await? {
            edit.event(Action::Repair, Record::Vhost(Arc::new(vhost.clone())));
        }
        self.commit(edit).await
    }

    /// Returns whether anything was missing.
    pub(super) async fn restore(&self, vhost: &Vhost, home: &Home) -> Result<bool, Halt> {
        let opened = self.restore_access(home).await?;
        Ok(self.restore_contents(&vhost.declared, home).await? || opened)
    }

    /// The vhost, its user and the user's permissions.
    pub(super) async fn restore_access(&self, home: &Home) -> Result<bool, Halt> {
        let broker = self.rabbit(home)?;
        // What cannot be observed is unknown, even if the broker denies it: an earlier attempt may have made it.
        let seen =
            broker.observe_access(home).await.map_err(|error| super::broker_fault(home, "looking for it", error))?;
        broker.grant_access(home, seen).await.map_err(|error| halt(home, "creating it with its user", error))?;
        Ok(!seen.is_whole())
    }

    pub(super) async fn restore_contents(&self, want: &Topology, home: &Home) -> Result<bool, Halt> {
        if *want == Topology::default() {
            return Ok(false);
        }
        let broker = self.rabbit(home)?;
        let api = broker.vhost(home);
        let seen = api.observe().await.map_err(|error| halt(home, "listing its contents", error))?;
        let stages = plan_vhost(want, &seen);
        let mut first_refusal = Ok(!stages.is_empty());
        for stage in stages {
            let mut calls = stream::iter(stage).map(|step| take(api, step)).buffer_unordered(CALLS_AT_ONCE);
            while let Some((step, result)) = calls.next().await {
                // One entity that the broker no longer takes must not keep the others away.
                match result {
                    Ok(()) => {}
                    Err(error @ RabbitError::Unavailable(_)) => return Err(halt(home, step, error)),
                    Err(error) => first_refusal = first_refusal.and(Err(halt(home, step, error))),
                }
            }
        }
        first_refusal
    }
}

async fn take(api: VhostApi<'_>, step: Step) -> (Step, Result<(), RabbitError>) {
    let result = match &step {
        Step::Create(entity) => api.put(entity).await,
        Step::Bind(binding) => api.bind(binding).await.map(drop),
    };
    (step, result)
}
