//! Channels on a bus: look-ups, and deciding each kind of change. Who reaches one is decided as for a topic.

mod converge;
mod keys;
mod scan;

use std::sync::Arc;

use maas_channels::{Bus, BusError};
use maas_domain::account::Role;
use maas_domain::bus::{Channel, ChannelRequest, Criteria, Intent, Seen};
use maas_domain::drift::Difference;
use maas_domain::instance::BrokerKind;
use maas_domain::outcome::{ChannelView, Ensured};
use maas_domain::{Classifier, Record, Refusal};
use maas_store::{Action, LeaseScope};

use crate::session::Session;
use crate::{Control, Error, Op, Result, new_password};

impl Control {
    pub async fn get_or_create_channel(&self, op: &Op, request: ChannelRequest) -> Result<Ensured<ChannelView>> {
        op.caller.check_sees_topic(&op.registry, &request.classifier)?;
        let known = op.registry.channel(&op.registry.channel_home(&request.classifier));
        let ensured = match known.filter(|it| request.is_met_by(it)).and_then(|it| ChannelView::new(&op.registry, it)) {
            Some(value) => Ensured { value, is_new: false },
            // Boxed, so that a look-up does not carry the whole path of a change around.
            None => Box::pin(self.obtain_channel(op, request)).await?,
        };
        self.count_request(op, BrokerKind::Bus, &ensured.value.channel.name, &ensured.value.channel.instance);
        Ok(ensured)
    }

    pub fn find_channel(&self, op: &Op, classifier: &Classifier) -> Result<ChannelView> {
        op.caller.check_sees_topic(&op.registry, classifier)?;
        let known = op.registry.channel(&op.registry.channel_home(classifier));
        known.and_then(|channel| ChannelView::new(&op.registry, channel)).ok_or_else(|| unregistered(classifier))
    }

    pub fn search_channels(&self, op: &Op, criteria: &Criteria) -> Vec<ChannelView> {
        let found = criteria.find(&op.registry, &op.caller.search_scope(&op.registry));
        found.into_iter().filter_map(|channel| ChannelView::new(&op.registry, channel)).collect()
    }

    pub async fn delete_channel(&self, op: &Op, classifier: &Classifier) -> Result<()> {
        if !op.caller.has(Role::Manager) {
            op.caller.check_reaches_topic(&op.registry, classifier)?;
        }
        self.check_deletions_allowed()?;
        self.check_writable()?;
        let known = op.registry.channel(&op.registry.channel_home(classifier));
        self.remove_channels(op, &[known.ok_or_else(|| unregistered(classifier))?]).await
    }

    /// It also puts back what the bus has lost of it.
    pub(crate) async fn declare_channel(&self, op: &Op, request: ChannelRequest) -> Result<ChannelView> {
        op.caller.check_sees_topic(&op.registry, &request.classifier)?;
        Ok(self.obtain_channel(op, request).await?.value)
    }

    /// For channels that the caller may delete. It stops at the first failure.
    pub(crate) async fn remove_channels(&self, op: &Op, channels: &[&Arc<Channel>]) -> Result<()> {
        for target in channels {
            let session = self.begin_on_channel(op, &target.classifier).await?;
            session.run(session.remove_channel(target)).await?;
        }
        Ok(())
    }

    /// For the reconciler.
    pub(crate) async fn finish_channel(&self, op: &Op, classifier: &Classifier) -> Result<()> {
        let session = self.begin_on_channel(op, classifier).await?;
        session.run(session.settled_channel(classifier)).await.map(drop)
    }

    async fn obtain_channel(&self, op: &Op, request: ChannelRequest) -> Result<Ensured<ChannelView>> {
        let request = ChannelRequest { classifier: op.registry.channel_home(&request.classifier), ..request };
        let session = self.begin_on_channel(op, &request.classifier).await?;
        let Ensured { value, is_new } = session.run(session.ensure_channel(&request)).await?;
        let view = value.and_then(|channel| ChannelView::new(&session.registry, &Arc::new(channel)));
        let vanished = || Error::Internal("the channel is not served although its change went through".into());
        Ok(Ensured { value: view.ok_or_else(vanished)?, is_new })
    }

    async fn begin_on_channel<'a>(&'a self, op: &'a Op, classifier: &Classifier) -> Result<Session<'a>> {
        self.begin(op, &[LeaseScope::Channel(classifier.clone())]).await
    }
}

impl Session<'_> {
    async fn ensure_channel(&self, request: &ChannelRequest) -> Result<Ensured<Option<Channel>>> {
        let channel = match self.settled_channel(&request.classifier).await? {
            Some(known) => known,
            None => request.draft(&*self.fresh().await?, self.provenance(), new_password())?,
        };
        let (is_new, seen) = (channel.applied.is_none(), self.observe_channel(&channel).await?);
        let Some(intent) = request.intent(&channel, seen)? else { return Ok(Ensured { value: Some(channel), is_new }) };
        let intended = channel.intending(intent);
        let changed = Record::Channel(intended.clone().into()).changed_fields(&self.registry);
        let (action, fields) = match is_new {
            true => (Action::Create, changed),
            false if !changed.is_empty() => (Action::Update, changed),
            false => (Action::Repair, channel.differences(seen).iter().flat_map(Difference::as_fields).collect()),
        };
        Ok(Ensured { value: self.change_channel(intended, action, fields).await?, is_new })
    }

    async fn remove_channel(&self, target: &Channel) -> Result<()> {
        let known = self.settled_channel(&target.classifier).await?;
        // One that was made anew while this request waited is no longer the one that was meant.
        let Some(channel) = known.filter(|channel| channel.created == target.created) else { return Ok(()) };
        // A channel whose bus is away stays in service rather than becoming a tombstone.
        self.observe_channel(&channel).await?;
        self.change_channel(channel.intending(Intent::Delete), Action::Delete, Vec::new()).await.map(drop)
    }

    async fn observe_channel(&self, channel: &Channel) -> Result<Option<Seen>> {
        if let Some(foreseen) = self.rehearsal().and_then(|rehearsal| rehearsal.forecast().channel(channel)) {
            return Ok(Some(foreseen));
        }
        let bus = self.bus(channel)?;
        let seen = match bus.observe(channel).await {
            Err(BusError::Denied(_)) if channel.applied.is_none() && bus.check().await.is_ok() => {
                return Err(channel.conflict("exists, and has another owner there; choose another name").into());
            }
            seen => seen.map_err(|error| bus_fault(channel, "looking at it", &error))?,
        };
        if let Some(rehearsal) = self.rehearsal() {
            rehearsal.forecast().follow_channel(channel, seen);
        }
        Ok(seen)
    }

    /// The one that the lease's registry names, even if the instance's address is changed meanwhile.
    fn bus(&self, channel: &Channel) -> Result<Arc<Bus>> {
        self.control.brokers.bus(&self.registry, &channel.instance)
    }
}

fn unregistered(classifier: &Classifier) -> Error {
    Refusal::NotFound(format!("no channel is registered for {classifier}")).into()
}

fn bus_fault(channel: &Channel, doing: &str, error: &BusError) -> Error {
    Error::Broker(format!("channel '{}' on instance '{}', {doing}: {error}", channel.name, channel.instance))
}
