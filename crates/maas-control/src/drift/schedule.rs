//! When each instance is scanned: once an interval by whichever replica is first, and soon after it was updated or
//! has come back. Each runs by itself, so a frozen broker holds up no other.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use maas_domain::access::Scope;
use maas_domain::drift::{Flag, Mandate, Outcome};
use maas_domain::instance::BrokerKind;
use maas_domain::{Key, Record};
use maas_store::{Lease, LeaseScope};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::Scan;
use crate::{Control, Result, Verdict};

const TICK: Duration = Duration::from_millis(250);
/// After a scan that could not read its broker, unless the interval is shorter.
const RETRY: Duration = Duration::from_secs(10);
/// Of the interval. A turn has ended by the time that its replica asks for the next.
const TURN_SHARE: f64 = 0.9;

struct Watch {
    /// As it was when the last scan began.
    instance: Option<Record>,
    has_been_down: bool,
    began: Option<Instant>,
    scan: Option<JoinHandle<()>>,
}

pub(crate) fn start(control: &Arc<Control>) {
    let mut watches = HashMap::new();
    control.every(TICK, move |control| {
        start_due_scans(&control, &mut watches);
        async {}
    });
}

fn start_due_scans(control: &Arc<Control>, watches: &mut HashMap<(BrokerKind, String), Watch>) {
    let (registry, health) = (control.live.snapshot(), control.health());
    for ((broker, id), _) in watches.extract_if(|(broker, id), _| !registry.has_instance(*broker, id)) {
        control.drift.forget(broker, &id);
    }
    for (broker, id) in registry.instances().filter(|_| health.postgres == Verdict::Up) {
        let (key, instance) = ((broker, id.to_owned()), registry.get(&Key::Instance(broker, id.to_owned())));
        let is_down = health.brokers.get(&key).is_some_and(|verdict| verdict.problem().is_some());
        let watch = watches.entry(key).or_insert_with(|| {
            control.drift.introduce(broker, id);
            Watch { instance: instance.cloned(), has_been_down: false, began: None, scan: None }
        });
        watch.has_been_down |= is_down;
        let mut interval = control.settings.drift_interval;
        if Flag::Unreadable(broker, id.to_owned()).is_set(&registry) {
            interval = interval.min(RETRY);
        }
        let is_urgent = watch.instance.as_ref() != instance || (watch.has_been_down && !is_down);
        let is_due = watch.began.is_none_or(|began| began.elapsed() >= interval);
        if (is_urgent || is_due) && watch.scan.as_ref().is_none_or(JoinHandle::is_finished) {
            let turn = (!is_urgent).then(|| interval.mul_f64(TURN_SHARE));
            let scan = Some(tokio::spawn(scan_and_log(control.clone(), broker, id.to_owned(), turn)));
            *watch = Watch { instance: instance.cloned(), has_been_down: is_down, began: Some(Instant::now()), scan };
        }
    }
}

async fn scan_and_log(control: Arc<Control>, broker: BrokerKind, id: String, turn: Option<Duration>) {
    if let Some(Err(error)) = control.stop.run_until_cancelled(scan(&control, broker, &id, turn)).await {
        tracing::warn!(instance = id, "the drift scan of {broker} failed: {error}");
    }
    control.drift.count_marks(&control.live.snapshot(), broker, &id);
}

/// The turn is a lease that is left to run out.
async fn scan(control: &Control, broker: BrokerKind, instance: &str, turn: Option<Duration>) -> Result<()> {
    if let Some(term) = turn {
        let lease = Lease::on(&[LeaseScope::ScanTurn(broker, instance.to_owned(), term)])?.lasting(term);
        if !control.store.try_acquire(&lease).await? {
            return Ok(());
        }
    }
    let mandate = if control.settings.repairs_drift { Mandate::Repair } else { Mandate::Report };
    let op = &control.system_op(None);
    let survey =
        Scan { control, op, broker, instance, scope: &Scope::Everywhere, mandate, has_reader: false }.run().await?;
    let mut left = survey.findings.iter().filter_map(|finding| match &finding.outcome {
        Outcome::Left(reason) => Some((&finding.difference, reason)),
        Outcome::Repaired => None,
    });
    if let Some((first, reason)) = left.next() {
        let (kind, name, mark, more) =
            (first.kind, first.name.escape_debug(), first.mark.name(), left.count() + survey.left_out);
        tracing::warn!(instance, more, "{kind} '{name}' is {mark}: {}", reason.escape_debug());
    }
    Ok(())
}
