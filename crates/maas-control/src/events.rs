//! Reading events, and writing those of refused writes. These wait in memory for a second, so that a caller who is
//! refused a thousand times costs one statement.

use maas_domain::outcome::{Page, PastEvent};
use maas_store::{EventQuery, RefusedWrite};
use parking_lot::Mutex;

use crate::{Control, Mode, Op, Result};

/// Past it, refusals are only logged.
const MAX_UNFLUSHED: usize = 200;

#[derive(Default)]
pub(crate) struct Refusals(Mutex<Vec<RefusedWrite>>);

#[derive(Clone, Debug, Default)]
pub struct EventFilter {
    pub namespace: Option<String>,
    pub entity: Option<String>,
    pub after: Option<i64>,
    pub limit: u32,
}

impl Control {
    pub async fn events(&self, op: &Op, filter: &EventFilter) -> Result<Page<PastEvent>> {
        let scope = op.caller.operating_scope(&op.registry, filter.namespace.as_deref())?;
        self.flush_audit().await;
        let query =
            EventQuery { scope, entity: filter.entity.as_deref(), older_than: filter.after, limit: filter.limit + 1 };
        let mut items = self.store.events(&query).await?;
        let has_more = items.len() > filter.limit as usize;
        items.truncate(filter.limit as usize);
        Ok(Page { next: items.last().filter(|_| has_more).map(|last| last.id.to_string()), items })
    }

    /// For a caller who has signed in, or anyone could fill the table.
    pub fn note_refusal(&self, Op { caller, request_id, registry, .. }: &Op, request: String, reason: &str) {
        let mut unflushed = self.refusals.0.lock();
        if self.settings.mode == Mode::Active && unflushed.len() < MAX_UNFLUSHED {
            unflushed.push(RefusedWrite {
                at: chrono::Utc::now(),
                account: caller.name().to_owned(),
                microservice: caller.microservice.clone(),
                request_id: request_id.clone(),
                // Nobody may write into the history of a namespace that is not theirs.
                namespace: caller.namespace.clone().filter(|named| caller.check_acts_in(registry, named).is_ok()),
                request,
                reason: reason.to_owned(),
            });
        }
    }

    pub(crate) async fn flush_refusals(&self) {
        let refusals = std::mem::take(&mut *self.refusals.0.lock());
        if !refusals.is_empty()
            && let Err(error) = self.store.add_refusals(&refusals).await
        {
            tracing::warn!("the events of {} refused writes may be missing: {error}", refusals.len());
        }
    }
}
