//! Instance designators on the wire: the same shape in a document and in a reply.

use maas_domain::ClassifierPattern;
use maas_domain::designator::{Designator, Selector};
use maas_domain::instance::BrokerKind;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::given;

#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DesignatorBody {
    namespace: String,
    default_instance: Option<String>,
    selectors: Vec<SelectorBody>,
}

#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
struct SelectorBody {
    classifier_match: ClassifierMatch,
    instance: String,
}

/// Each field that is not empty must equal the classifier's, or match it as a glob.
#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
struct ClassifierMatch {
    name: String,
    namespace: String,
    tenant_id: String,
    /// Has no effect.
    instance: String,
}

impl DesignatorBody {
    pub fn parse(self, broker: BrokerKind) -> Designator {
        let selectors = self.selectors.into_iter().map(|SelectorBody { classifier_match: given, instance }| Selector {
            pattern: ClassifierPattern { name: given.name, namespace: given.namespace, tenant: given.tenant_id },
            inert_instance: given.instance,
            instance,
        });
        let default_instance = self.default_instance.and_then(given);
        Designator { broker, namespace: self.namespace, default_instance, selectors: selectors.collect() }
    }
}

impl From<Designator> for DesignatorBody {
    fn from(Designator { namespace, default_instance, selectors, .. }: Designator) -> Self {
        let selectors = selectors.into_iter().map(|Selector { pattern, inert_instance, instance }| {
            let ClassifierPattern { name, namespace, tenant } = pattern;
            let classifier_match = ClassifierMatch { name, namespace, tenant_id: tenant, instance: inert_instance };
            SelectorBody { classifier_match, instance }
        });
        Self { namespace, default_instance, selectors: selectors.collect() }
    }
}
