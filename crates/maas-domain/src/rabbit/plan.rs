//! From what a vhost should hold and what the broker lists to the steps between them.

use std::collections::BTreeMap;
use std::fmt;

use super::{Binding, Kind, Named, Route, Topology};

/// What the broker holds in one vhost.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub named: BTreeMap<(Kind, String), Named>,
    pub bindings: BTreeMap<Route, Binding>,
}

impl Listing {
    pub fn get(&self, kind: Kind, name: &str) -> Option<&Named> {
        self.named.get(&(kind, name.to_owned()))
    }

    /// Without the one from the default exchange, which every queue has by itself.
    pub fn bindings_of(&self, entity: &Named) -> Vec<&Binding> {
        self.bindings
            .values()
            .filter(|each| !each.source.is_empty() && each.touches(entity.kind, &entity.name))
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Create(Named),
    Bind(Binding),
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create(entity) => write!(f, "creating {entity}"),
            Self::Bind(binding) => write!(f, "creating {binding}"),
        }
    }
}

/// Puts back what is missing. The stages run in order, and the steps of one stage in any order.
pub fn plan_vhost(want: &Topology, seen: &Listing) -> Vec<Vec<Step>> {
    let missing = || want.named().filter(|entity| seen.get(entity.kind, &entity.name).is_none());
    let will_exist = |kind, name: &str| want.get(kind, name).or(seen.get(kind, name)).is_some();
    let bindings = want.bindings().filter(|(route, _)| {
        !seen.bindings.contains_key(route)
            && will_exist(Kind::Exchange, &route.source)
            && will_exist(route.destination_kind, &route.destination)
    });
    let (policies, others): (Vec<_>, Vec<_>) = missing().cloned().partition(|entity| entity.kind == Kind::Policy);
    let stages = [
        policies.into_iter().map(Step::Create).collect(),
        others.into_iter().map(Step::Create).collect(),
        bindings.map(|(_, binding)| Step::Bind(binding.clone())).collect::<Vec<_>>(),
    ];
    stages.into_iter().filter(|stage| !stage.is_empty()).collect()
}
