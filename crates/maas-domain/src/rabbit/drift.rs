//! How the contents of a vhost differ from its record, and the steps of the planner that mend that by adding.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Blueprint, Kind, Listing, Named, Step, Topology, plan_vhost};
use crate::drift::Difference;
use crate::{Field, Refusal};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inspection {
    pub differences: Vec<Difference>,
    /// As those of a [`super::Plan`]. None deletes anything that is registered or somebody else's.
    pub stages: Vec<Vec<Step>>,
}

/// `blueprint` holds the routers, versioned entities and exports, and `declared` the rest.
pub fn inspect(declared: &Topology, mut blueprint: Blueprint, seen: &Listing) -> Result<Inspection, Refusal> {
    blueprint.want.extend(declared);
    // The broker removes these by design, and alarms would never stop.
    blueprint.want.retain_named(|entity| !removes_itself(entity) || seen.get(entity.kind, &entity.name).is_some());
    let (mut differences, mut policies) = (Vec::new(), Vec::new());
    for entity in blueprint.want.clone().named() {
        let Some(listed) = seen.get(entity.kind, &entity.name) else { continue };
        let mut fields = changed_settings(entity, listed);
        // Qubership MaaS made its routers transient, and they are taken as they are.
        let router = entity.name.strip_suffix("-ae").filter(|name| blueprint.routers.contains(*name));
        if entity.kind == Kind::Exchange && blueprint.routers.contains(router.unwrap_or(&entity.name)) {
            fields.retain(|field| field.field != "durable");
        }
        if !fields.is_empty() {
            let is_policy = entity.kind == Kind::Policy;
            policies.extend(is_policy.then(|| Step::Create(entity.clone())));
            differences.push(Difference::drifted(entity.kind.name(), &entity.name, fields, is_policy));
        }
        if entity.kind == Kind::Exchange && !listed.is_router() {
            blueprint.yield_router(&entity.name);
        }
    }

    let mut stages = plan_vhost(&blueprint, &Topology::default(), seen)?.stages;
    // Beside a default route that someone made by hand, ours would deliver every message twice.
    let mut rerouted = BTreeSet::new();
    for step in stages.iter().flatten() {
        if let Step::Unbind(stray) = step {
            rerouted.insert(stray.source.clone());
            let field = Field::new("binding", Some(stray.route()), None::<&str>);
            differences.push(Difference::drifted(Kind::Exchange.name(), &stray.source, vec![field], false));
        }
    }
    for stage in &mut stages {
        stage.retain(|step| {
            let difference = match step {
                Step::Create(entity) => Difference::lost(entity.kind.name(), &entity.name),
                // A shovel, whose settings hold passwords, or a queue whose migration was left unfinished.
                Step::Redeclare(entity) => Difference::drifted(entity.kind.name(), &entity.name, Vec::new(), true),
                Step::Bind(binding) if !rerouted.contains(&binding.source) => {
                    Difference::lost("binding", binding.route().to_string())
                }
                _ => return false,
            };
            differences.push(difference);
            true
        });
    }
    stages.insert(0, policies);
    stages.retain(|stage| !stage.is_empty());
    Ok(Inspection { differences, stages })
}

fn removes_itself(entity: &Named) -> bool {
    entity.body.get("auto_delete").is_some_and(|flag| setting_text(flag) == "true")
        || entity.argument("x-expires").is_some()
}

/// What was left out is the broker's choice, which differs between its versions.
pub(crate) fn changed_settings(want: &Named, seen: &Named) -> Vec<Field> {
    let (keys, map): (&[_], _) = match want.kind {
        Kind::Exchange => (&["type", "durable", "auto_delete", "internal"], "arguments"),
        Kind::Queue => (&["durable", "auto_delete"], "arguments"),
        Kind::Policy => (&["pattern", "priority", "apply-to"], "definition"),
        Kind::Shovel => return Vec::new(),
    };
    let mut values = Vec::new();
    for key in keys.iter().filter(|key| want.body.contains_key(**key)) {
        values.push((key.to_string(), seen.body.get(*key), want.body.get(*key)));
    }
    let [had, wanted] = [seen, want].map(|entity| entity.body.get(map).and_then(Value::as_object));
    for key in had.into_iter().chain(wanted).flat_map(|entries| entries.keys()).collect::<BTreeSet<_>>() {
        let [from, to] = [had, wanted].map(|entries| entries?.get(key));
        if key != "x-queue-type" || (from.is_some() && to.is_some()) {
            values.push((format!("{map}.{key}"), from, to));
        }
    }
    let texts = values.into_iter().map(|(name, from, to)| (name, from.map(setting_text), to.map(setting_text)));
    texts.filter(|(_, from, to)| from != to).map(|(name, from, to)| Field::new(name, from, to)).collect()
}

pub(crate) fn setting_text(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
