//! Exports: a vhost that stays put for outside applications, joined by shovels to whichever vhosts are behind it.

use std::collections::BTreeMap;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::{DomainState, Moment, Version};
use crate::access::Scope;
use crate::instance::Endpoint;
use crate::rabbit::{Blueprint, Command, Intent, Kind, Named, RabbitEndpoint, Vhost};
use crate::{Classifier, Registry};

const SUFFIX: &str = "-exported";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn is_export_vhost(classifier: &Classifier) -> bool {
    classifier.name().ends_with(SUFFIX)
}

/// The export vhost that serves this one, whether or not it exists. Tenants share it.
pub fn export_vhost_of(registry: &Registry, source: &Classifier) -> Option<Classifier> {
    let state = state_of(registry, source.namespace(), Moment::Intended);
    let namespace = state.map_or(source.namespace(), |state| &state.origin.namespace);
    let classifier = Classifier::new(format!("{}{SUFFIX}", source.name()), namespace.to_owned(), String::new());
    classifier.ok().filter(|_| !is_export_vhost(source))
}

/// The vhosts that export something through this export vhost, origin's first.
pub fn exporting_sources<'a>(registry: &'a Registry, export: &Classifier) -> Vec<&'a Arc<Vhost>> {
    sources(registry, export, state_of(registry, export.namespace(), Moment::Intended))
}

impl Vhost {
    /// Whether a document under way takes something out of the exports before it runs.
    pub fn suspends_exports(&self) -> bool {
        self.exports().count() < self.declared.named().filter(|entity| entity.is_exported()).count()
    }

    pub fn lacks_export_vhost(&self, registry: &Registry) -> bool {
        let export = export_vhost_of(registry, &self.classifier);
        self.exports().next().is_some() && export.is_some_and(|export| registry.vhost(&export).is_none())
    }

    /// Without a queue that a document under way is about to delete or replace: its shovel must go first,
    /// or it would declare the queue again.
    pub(super) fn exports(&self) -> impl Iterator<Item = &Named> {
        let commands = if let Some(Intent::Run(commands)) = &self.pending { &commands[..] } else { &[] };
        self.declared.named().filter(|entity| entity.is_exported()).filter(|entity| {
            !commands.iter().any(|command| match command {
                Command::Delete(other) => (other.kind, &other.name) == (entity.kind, &entity.name),
                Command::Declare(other) => {
                    (other.kind, &other.name) == (Kind::Queue, &entity.name) && !other.looks_like(entity)
                }
                Command::Bind(_) | Command::Rebind(_) | Command::Unbind(_) => false,
            })
        })
    }
}

/// The controller is on neither side, so it exports as if it were alone.
fn state_of<'a>(registry: &'a Registry, namespace: &str, moment: Moment) -> Option<&'a DomainState> {
    registry.domain_of(namespace).filter(|domain| domain.sides().contains(&namespace))?.state_at(moment)
}

fn sources<'a>(registry: &'a Registry, export: &Classifier, state: Option<&DomainState>) -> Vec<&'a Arc<Vhost>> {
    let namespaces = match state {
        Some(state) if state.origin.namespace == export.namespace() => {
            vec![&*state.origin.namespace, &state.peer.namespace]
        }
        Some(_) => Vec::new(),
        None => vec![export.namespace()],
    };
    let name = export.name().strip_suffix(SUFFIX).filter(|_| export.tenant().is_none());
    let vhosts = namespaces.into_iter().flat_map(|namespace| registry.vhosts(&Scope::only(namespace)));
    let named = vhosts.filter(|vhost| Some(vhost.classifier.name()) == name && !is_export_vhost(&vhost.classifier));
    named.filter(|vhost| vhost.served().is_some() && vhost.exports().next().is_some()).collect()
}

pub(super) fn draw(registry: &Registry, export: &Vhost, moment: Moment, blueprint: &mut Blueprint) {
    let home = export.classifier.namespace();
    let state = state_of(registry, home, moment);
    // For each side, its version and whether messages without one go there.
    let sides: BTreeMap<_, _> = match state.map(DomainState::by_activity) {
        Some([active, other]) => [(active, true), (other, false)]
            .map(|(side, is_default)| (&*side.namespace, (side.version.clone(), is_default)))
            .into(),
        None => [(home, (Some(Version::first()), true))].into(),
    };
    let Some(outside) = uri(registry, export) else { return };
    for source in sources(registry, &export.classifier, state) {
        let namespace = source.classifier.namespace();
        let (Some(inside), Some((version, is_default))) = (uri(registry, source), sides.get(namespace)) else {
            continue;
        };
        for entity in source.exports() {
            let name = &entity.name;
            if entity.kind == Kind::Queue {
                blueprint.want.declare(entity.clone());
                blueprint.want.declare(shovel(namespace, (&inside, name), &outside, ("dest-queue", name)));
                continue;
            }
            let inbox = waiting_queue(name, namespace);
            blueprint.want.declare(Named::new(Kind::Queue, &inbox, json!({"durable": true})));
            blueprint.route(name, (Kind::Queue, &inbox), version.as_ref().map(Version::as_str), *is_default);
            blueprint.want.declare(shovel(namespace, (&outside, &inbox), &inside, ("dest-exchange", name)));
            if *is_default {
                for other in sides.keys().filter(|other| **other != namespace) {
                    blueprint.hand_over(waiting_queue(name, other), name);
                }
            }
        }
    }
}

/// Where the messages for one side wait for their shovel.
fn waiting_queue(exchange: &str, namespace: &str) -> String {
    format!("{exchange}-{namespace}-sq")
}

/// No option is set, so routing keys are kept, and a message is acknowledged only once it is confirmed.
fn shovel(namespace: &str, (from, queue): (&str, &str), to: &str, (target_kind, target): (&str, &str)) -> Named {
    let value = json!({
        "src-protocol": "amqp091", "src-uri": from, "src-queue": queue,
        "dest-protocol": "amqp091", "dest-uri": to, target_kind: target,
    });
    Named::new(Kind::Shovel, &format!("{queue}-{namespace}{SUFFIX}"), json!({"value": value}))
}

fn uri(registry: &Registry, vhost: &Vhost) -> Option<String> {
    let home = vhost.served()?;
    let (scheme, address) =
        RabbitEndpoint::instances(registry).get(&home.instance)?.endpoint.amqp_url.split_once("://")?;
    let [user, password, name] =
        [&home.user, home.password.expose(), &home.name].map(|it| utf8_percent_encode(it, RESERVED));
    Some(format!("{scheme}://{user}:{password}@{address}/{name}"))
}
