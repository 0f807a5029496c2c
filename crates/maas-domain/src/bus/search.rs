//! Which channel a classifier stands for, and finding channels.
//!
//! The sides of a blue/green domain share a channel, so that a switch leaves no message behind. A side keeps one that
//! it had before the domain.

use std::sync::Arc;

use super::Channel;
use crate::access::Scope;
use crate::{Classifier, ClassifierPattern, Registry};

impl Registry {
    /// The classifier under which its channel is registered, or would be.
    pub fn channel_home(&self, classifier: &Classifier) -> Classifier {
        let Some(domain) = self.domain_of(classifier.namespace()) else { return classifier.clone() };
        let own = self.as_side(classifier).into_owned();
        let twin = own.in_namespace(domain.twin_of(own.namespace()));
        let known = [own, twin].into_iter().find(|each| self.channel(each).is_some());
        known.unwrap_or_else(|| classifier.in_namespace(&domain.origin))
    }

    /// Those that classifiers of the namespace stand for.
    pub fn channels_serving(&self, namespace: &str) -> Vec<&Arc<Channel>> {
        let Some(domain) = self.domain_of(namespace) else { return self.channels(&Scope::only(namespace)) };
        let mut channels = self.channels(&domain.scope());
        channels.retain(|it| self.channel_home(&it.classifier.in_namespace(namespace)) == it.classifier);
        channels
    }
}

/// Exact, and all must hold. Empty means not given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Criteria {
    pub classifier: ClassifierPattern,
    pub namespace: String,
    pub instance: String,
}

impl Criteria {
    pub fn find<'a>(&self, registry: &'a Registry, scope: &Scope) -> Vec<&'a Arc<Channel>> {
        let named = [&self.namespace, &self.classifier.namespace].into_iter().find(|it| !it.is_empty());
        let mut channels = match named {
            None => registry.channels(scope),
            // A controller stands for origin, so that is what must be within the scope.
            Some(named) if scope.holds(registry.as_side(&Classifier::first_in(named)).namespace()) => {
                registry.channels_serving(named)
            }
            Some(_) => Vec::new(),
        };
        channels.retain(|channel| {
            let classifier = channel.classifier.in_namespace(named.map_or(channel.classifier.namespace(), |it| it));
            self.classifier.selects(&classifier) && (self.instance.is_empty() || self.instance == channel.instance)
        });
        channels
    }
}
