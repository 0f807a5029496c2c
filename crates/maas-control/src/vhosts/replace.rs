//! RabbitMQ cannot change an exchange or a queue, so one that differs is made anew, with the bindings that it had.
//!
//! A queue that migrates keeps its messages in a holding queue meanwhile. How far that has come is read from the
//! broker, so it can be run again from any point.

use maas_domain::rabbit::{Binding, Kind, Named};
use maas_rabbit::RabbitError;
use serde_json::json;

use super::api::VhostApi;
use crate::crash::Window;

/// A consumer that reconnects may declare the old queue again before we declare the new one.
const MIGRATION_ATTEMPTS: usize = 3;

/// Answers with the broker's reason if the entity had to be made anew.
pub(super) async fn put_or_replace(api: VhostApi<'_>, entity: &Named) -> Result<Option<String>, RabbitError> {
    match Replacement::unless_put(api, entity).await? {
        Some(replacement) => replacement.carry_out().await,
        None => Ok(None),
    }
}

pub(super) struct Replacement<'a> {
    api: VhostApi<'a>,
    entity: &'a Named,
    reason: Option<String>,
    /// Those that go with the old entity, and that only we remember meanwhile.
    pub bindings: Vec<Binding>,
}

impl<'a> Replacement<'a> {
    /// `None` if the broker took the entity as it is. Otherwise nothing has been changed yet.
    pub async fn unless_put(api: VhostApi<'a>, entity: &'a Named) -> Result<Option<Self>, RabbitError> {
        let replacement = |reason, bindings| Ok(Some(Self { api, entity, reason, bindings }));
        if entity.migrates {
            for (kind, name) in entity.scaffolding() {
                if api.get(kind, &name).await?.is_some() {
                    return replacement(None, Vec::new());
                }
            }
        }
        let reason = match api.put(entity).await {
            Err(RabbitError::Inequivalent(reason)) => reason,
            put => return put.map(|()| None),
        };
        if entity.migrates {
            return replacement(Some(reason), Vec::new());
        }
        let bindings = api.bindings_of(entity).await?;
        replacement(Some(reason), bindings)
    }

    pub async fn carry_out(self) -> Result<Option<String>, RabbitError> {
        let Self { api, entity, reason, bindings } = self;
        if entity.migrates {
            return Box::pin(Migration::new(api, entity).run()).await;
        }
        let old = api.get(entity.kind, &entity.name).await?.map(|body| Named { body, ..entity.clone() });
        if entity.kind == Kind::Queue && !api.is_empty(&entity.name).await? {
            return Err(RabbitError::Invalid(format!(
                "{}. A queue can be changed only by making it anew, and this one may hold messages: drain it first, \
                 keep them with `pragma: {{on-change: migrate}}`, or list it under `deletions` to discard them",
                reason.unwrap_or_default()
            )));
        }
        api.delete(entity.kind, &entity.name).await?;
        Window::EntityDeleted.pass();
        let declared = api.put(entity).await;
        let restored = match old.filter(|_| declared.as_ref().is_err_and(|error| !error.is_unknown())) {
            Some(old) => api.put(&old).await,
            None => Ok(()),
        };
        // Whichever of the two has the name now gets the bindings.
        let outcome = restored.and(declared);
        for binding in &bindings {
            let bound = api.bind(binding).await;
            // An unknown outcome is tried again, with these bindings. A refusal in its place would forget them.
            if !outcome.as_ref().is_err_and(RabbitError::is_unknown) {
                bound?;
            } else if bound.is_err() {
                break;
            }
        }
        outcome.map(|()| reason)
    }
}

struct Migration<'a> {
    api: VhostApi<'a>,
    queue: &'a Named,
    holding: String,
}

impl<'a> Migration<'a> {
    fn new(api: VhostApi<'a>, queue: &'a Named) -> Self {
        Self { api, queue, holding: queue.holding_queue() }
    }

    /// Whatever the broker refuses on the way, the messages and bindings return to the queue that has the name then.
    async fn run(&self) -> Result<Option<String>, RabbitError> {
        let replaced = self.replace().await;
        if replaced.as_ref().is_err_and(RabbitError::is_unknown) {
            return replaced;
        }
        let unfinished = |error| RabbitError::Unfinished(format!("messages wait in queue '{}': {error}", self.holding));
        self.move_back().await.map_err(unfinished).and(replaced)
    }

    async fn replace(&self) -> Result<Option<String>, RabbitError> {
        let mut replaced = None;
        for _ in 0..MIGRATION_ATTEMPTS {
            match self.api.put(self.queue).await {
                Err(RabbitError::Inequivalent(reason)) => replaced = Some(reason),
                put => return put.map(|()| replaced),
            }
            self.move_out().await?;
        }
        self.api.put(self.queue).await.map(|()| replaced)
    }

    async fn move_out(&self) -> Result<(), RabbitError> {
        let (api, name) = (self.api, &self.queue.name);
        let old = api.get(Kind::Queue, name).await?.unwrap_or_default();
        let queue_type = old.get("type").and_then(|it| it.as_str()).unwrap_or("classic");
        if queue_type == "stream" {
            return Err(RabbitError::Invalid("a stream cannot migrate; declare one of another name".into()));
        }
        if old.get("auto_delete") == Some(&true.into()) {
            return Err(RabbitError::Invalid(
                "an auto_delete queue cannot migrate, since it goes with its last consumer; drain it first".into(),
            ));
        }
        // The broker compares settings before it checks them, so they are tried out under another name.
        let trial = Named { name: format!("maas-trial.{name}"), ..self.queue.clone() };
        api.delete(Kind::Queue, &trial.name).await?;
        api.put(&trial).await?;
        Window::MigrationChecked.pass();
        api.delete(Kind::Queue, &trial.name).await?;

        self.make_holding_queue(queue_type).await?;
        self.rebind(name, &self.holding, Window::MigrationHolding).await?;
        Window::MigrationRerouted.pass();
        self.funnel_into(&self.holding, &self.holding).await?;
        api.evacuate(name, &self.holding).await?;
        Window::MigrationEvacuated.pass();
        Ok(())
    }

    /// It must never drop a message. Only one policy applies to a queue, so its own keeps the vhost's away.
    async fn make_holding_queue(&self, queue_type: &str) -> Result<(), RabbitError> {
        let literal = |c: char| if c.is_ascii_punctuation() { format!("\\{c}") } else { c.to_string() };
        let pattern = format!("^{}$", self.holding.chars().map(literal).collect::<String>());
        let definition = json!({"overflow": "reject-publish"});
        let policy = json!({"pattern": pattern, "apply-to": "queues", "priority": i32::MAX, "definition": definition});
        self.api.put(&Named::new(Kind::Policy, &self.holding, policy)).await?;
        let mut arguments = json!({"x-queue-type": queue_type});
        if queue_type == "quorum" {
            arguments["x-delivery-limit"] = i32::MAX.into();
        }
        if self.api.get(Kind::Queue, &self.holding).await?.is_none() {
            let settings = json!({"durable": true, "arguments": arguments});
            self.api.put(&Named::new(Kind::Queue, &self.holding, settings)).await?;
        }
        Ok(())
    }

    async fn move_back(&self) -> Result<(), RabbitError> {
        let (api, name) = (self.api, &self.queue.name);
        let returning = self.queue.return_exchange();
        if api.get(Kind::Queue, &self.holding).await?.is_some() {
            if api.get(Kind::Queue, name).await?.is_none() {
                api.put(self.queue).await?;
            }
            Window::MigrationRedeclared.pass();
            api.delete(Kind::Exchange, &self.holding).await?;
            self.rebind(&self.holding, name, Window::MigrationRebound).await?;
            self.funnel_into(name, &returning).await?;
            api.hand_over(&self.holding, &returning).await?;
            Window::MigrationReturned.pass();
            api.evacuate(&self.holding, &returning).await?;
        }
        api.delete(Kind::Policy, &self.holding).await?;
        api.delete(Kind::Exchange, &returning).await.map(drop)
    }

    /// All are added before any is removed, so a message may come twice but always arrives.
    async fn rebind(&self, from: &str, to: &str, both_bound: Window) -> Result<(), RabbitError> {
        let mut bindings = self.api.bindings_to(from).await?;
        bindings.retain(|binding| binding.source != self.queue.return_exchange());
        for binding in &bindings {
            self.api.bind(&binding.without_key().between(binding.source.clone(), to.to_owned())).await?;
        }
        both_bound.pass();
        for binding in &bindings {
            self.api.unbind(binding).await?;
        }
        Ok(())
    }

    /// Through a fanout exchange, a moved message keeps its routing key.
    async fn funnel_into(&self, queue: &str, exchange: &str) -> Result<(), RabbitError> {
        self.api.put(&Named::new(Kind::Exchange, exchange, json!({"type": "fanout", "durable": true}))).await?;
        self.api.bind(&Binding::new(exchange, (Kind::Queue, queue), json!({}))).await.map(drop)
    }
}
