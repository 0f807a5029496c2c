use crate::Message;

/// Blue/green, and W3C Trace Context.
const CARRIED: [&str; 3] = ["version", "traceparent", "tracestate"];

tokio::task_local! {
    static CURRENT: Context;
}

/// The headers that pass from a request or message to those that it causes: `version`, `traceparent` and `tracestate`.
///
/// A handler runs in the context of its message. Whatever is published in a context gets the headers that it lacks.
/// A task that you spawn starts with none: give it [`Context::current`].
///
/// ```
/// # async fn serve(messaging: maas_messaging::Messaging) -> maas_messaging::Result<()> {
/// use maas_messaging::{Context, Message};
///
/// let context = Context::default().with_version("v2");
/// context.scope(messaging.publish("fleet/departed", Message::new("17"))).await
/// # }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Context([Option<String>; 3]);

impl Context {
    /// That of the running task.
    pub fn current() -> Self {
        CURRENT.try_with(Clone::clone).unwrap_or_default()
    }

    /// What this message carries.
    pub fn of(message: &Message) -> Self {
        Self(CARRIED.map(|name| message.header(name).map(str::to_owned)))
    }

    /// Sets the blue/green version, such as `v2`.
    #[must_use]
    pub fn with_version(mut self, version: impl Into<String>) -> Self {
        self.0[0] = Some(version.into());
        self
    }

    /// Sets the `traceparent`, and forgets the `tracestate` of the one before.
    #[must_use]
    pub fn with_traceparent(self, traceparent: impl Into<String>) -> Self {
        let [version, ..] = self.0;
        Self([version, Some(traceparent.into()), None])
    }

    /// The blue/green version.
    pub fn version(&self) -> Option<&str> {
        self.0[0].as_deref()
    }

    /// The W3C `traceparent`.
    pub fn traceparent(&self) -> Option<&str> {
        self.0[1].as_deref()
    }

    /// Runs `work` in this context.
    pub async fn scope<T>(self, work: impl Future<Output = T>) -> T {
        CURRENT.scope(self, work).await
    }

    pub(crate) fn stamp(mut message: Message) -> Message {
        let Ok(Self([version, parent, state])) = CURRENT.try_with(Clone::clone) else { return message };
        // A state belongs to its parent.
        let state = state.filter(|_| message.header("traceparent").is_none());
        for (name, value) in CARRIED.into_iter().zip([version, parent, state]) {
            if let (Some(value), None) = (value, message.header(name)) {
                message = message.with_header(name, value);
            }
        }
        message
    }
}
