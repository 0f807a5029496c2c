//! Channels of the bus, as applications ask for them. The calls need the role `agent`.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Classifier, Client, Criteria, Result, Secret};

const CHANNEL: &str = "/api/v2/bus/channel";

/// A channel, and how to reach it.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Channel {
    /// The bus's base address. The channel is at `/v1/channels/{name}` below it.
    pub url: String,
    /// Its name on the bus.
    pub name: String,
    /// What applications call it.
    pub classifier: Classifier,
    /// The id of its bus.
    pub instance: String,
    /// For HTTP Basic authentication. It opens only this channel.
    pub username: String,
    /// Ready to log in with.
    #[serde(deserialize_with = "Secret::unmarked")]
    pub password: Secret,
    /// What was asked for.
    #[serde(default)]
    pub settings: ChannelSettings,
}

/// The settings of a channel. One that is `None` has the bus's default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ChannelSettings {
    /// Messages that every subscription has finished are deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expire_messages: Option<bool>,
    /// With [`expire_messages`](Self::expire_messages), the age in seconds at which unread messages go too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub force_message_expiration_time: Option<u32>,
    /// The deliveries after which a message is a dead letter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_max_reads: Option<u32>,
    /// The seconds for which a delivered message is hidden from other readers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_read_timeout: Option<u32>,
}

/// A channel to get or create. A setting that it leaves out keeps its value.
#[derive(Clone, Debug, Serialize)]
#[must_use]
pub struct ChannelRequest {
    classifier: Classifier,
    #[serde(skip_serializing_if = "Option::is_none")]
    instance: Option<String>,
    #[serde(flatten)]
    settings: ChannelSettings,
    #[serde(skip)]
    adopts: bool,
}

impl ChannelRequest {
    /// With the defaults of the server and the bus.
    pub fn new(classifier: Classifier) -> Self {
        Self { classifier, instance: None, settings: ChannelSettings::default(), adopts: false }
    }

    /// On the bus with this id. A channel never moves.
    pub fn instance(self, id: impl Into<String>) -> Self {
        Self { instance: Some(id.into()), ..self }
    }

    /// Whether to delete the messages that every subscription has finished.
    pub fn expire_messages(mut self, expires: bool) -> Self {
        self.settings.expire_messages = Some(expires);
        self
    }

    /// With [`expire_messages`](Self::expire_messages), also deletes unread messages that are so many seconds old.
    pub fn force_expiration_after(mut self, seconds: u32) -> Self {
        self.settings.force_message_expiration_time = Some(seconds);
        self
    }

    /// A message that was delivered so often and not completed is a dead letter.
    pub fn max_reads(mut self, count: u32) -> Self {
        self.settings.default_max_reads = Some(count);
        self
    }

    /// A reader has so many seconds to complete a message, before it is delivered again.
    pub fn read_timeout(mut self, seconds: u32) -> Self {
        self.settings.default_read_timeout = Some(seconds);
        self
    }

    /// All settings at once, in place of those given so far.
    pub fn settings(self, settings: ChannelSettings) -> Self {
        Self { settings, ..self }
    }

    /// Takes over a channel of that name which the bus has already, instead of failing.
    pub fn adopt(self) -> Self {
        Self { adopts: true, ..self }
    }
}

impl Client {
    /// Creates the channel and its key if need be, and brings it to the settings that the request gives.
    pub async fn get_or_create_channel(&self, request: &ChannelRequest) -> Result<Channel> {
        let on_exists = request.adopts.then_some("merge");
        self.post(CHANNEL, json!(request)).query("onChannelExists", on_exists).repeatable().reply().await
    }

    /// Looks without creating.
    pub async fn find_channel(&self, classifier: &Classifier) -> Result<Option<Channel>> {
        self.look_up(CHANNEL, classifier).reply_if_found().await
    }

    /// Those that match and are within reach.
    pub async fn search_channels(&self, criteria: &Criteria) -> Result<Vec<Channel>> {
        let mut found: Vec<Channel> = self.search(CHANNEL, criteria, "channel").await?;
        // The route does not narrow by the name on the bus.
        found.retain(|channel| criteria.allows_name(&channel.name));
        Ok(found)
    }

    /// Deletes it with its messages and subscriptions. Tells whether it existed.
    pub async fn delete_channel(&self, classifier: &Classifier) -> Result<bool> {
        let body = Criteria::default().classifier(classifier.clone()).body("channel")?;
        self.delete(CHANNEL, body).done_if_found().await
    }
}
