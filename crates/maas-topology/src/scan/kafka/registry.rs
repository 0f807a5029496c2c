//! Confluent's Schema Registry.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;

use super::schemas::{Links, schema};
use super::subjects::{Use, is_scalar, use_of};
use super::{REQUESTS_AT_ONCE, is_lost};
use crate::builder::{Builder, attributes};
use crate::model::{Schema, SchemaType};
use crate::scan::ScanError;
use crate::scan::http::{Api, HttpSource};

const SOURCE: &str = "schemaRegistry";

pub(super) struct Registry {
    api: Api,
    /// By the registry's id, the schemas that have it. There are none if the registry does not know it.
    known: BTreeMap<u32, Vec<Schema>>,
    is_lost: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    schema_type: Option<String>,
    /// These two come only with a subject.
    id: Option<u32>,
    version: Option<u32>,
}

impl Registry {
    pub fn new(source: &HttpSource) -> Result<Self, ScanError> {
        Ok(Self { api: Api::new("Schema Registry", source)?, known: BTreeMap::new(), is_lost: false })
    }

    pub async fn add_subjects(&mut self, topics: &BTreeSet<String>, links: &mut Links, builder: &mut Builder) {
        if let Err(error) = self.add_all(topics, links, builder).await {
            self.is_lost = is_lost(&error);
            builder.warn(SOURCE, error);
        }
    }

    async fn add_all(
        &mut self,
        topics: &BTreeSet<String>,
        links: &mut Links,
        builder: &mut Builder,
    ) -> Result<(), ScanError> {
        let mut subjects: Vec<String> = self.api.get(self.api.url(&["subjects"])?).await?;
        subjects.sort();
        for some in subjects.chunks(REQUESTS_AT_ONCE) {
            let answers = join_all(some.iter().map(|subject| self.latest(subject))).await;
            for (subject, answer) in some.iter().zip(answers) {
                match answer {
                    Ok(latest) => self.add_one(subject, latest, topics, links, builder),
                    Err(error) if is_lost(&error) => return Err(error),
                    Err(error) => builder.warn(SOURCE, error),
                }
            }
        }
        Ok(())
    }

    async fn latest(&self, subject: &str) -> Result<Registered, ScanError> {
        self.api.get(self.api.url(&["subjects", subject, "versions", "latest"])?).await
    }

    fn add_one(
        &mut self,
        subject: &str,
        latest: Registered,
        topics: &BTreeSet<String>,
        links: &mut Links,
        builder: &mut Builder,
    ) {
        let id = latest.id;
        let schema = latest.into_schema(&["subject", subject], Some(subject));
        match use_of(subject, &schema, topics) {
            Some(Use::Key(topic)) => links.of(topic).key = Some(schema.id.clone()),
            Some(Use::Value(topic)) => drop(links.of(topic).values.insert(schema.id.clone())),
            None => {}
        }
        if let Some(id) = id {
            self.known.entry(id).or_default().push(schema.clone());
        }
        builder.schema(schema);
    }

    /// The schemas with an id that a record begins with. Any binary payload may begin so, such as a number. Until the
    /// registry knows it, the id is therefore a payload's value, and no warning may hold it.
    pub async fn by_id(&mut self, id: u32, builder: &mut Builder) -> &[Schema] {
        if !self.is_lost && !self.known.contains_key(&id) {
            let found = match self.fetch(id).await {
                Ok(schema) => vec![schema],
                Err(ScanError::NotFound(_)) => Vec::new(),
                Err(error) => {
                    self.is_lost = is_lost(&error);
                    let cause = match error {
                        ScanError::Denied(_) => "does not let this user read schemas by id",
                        ScanError::Unreachable(_) => "did not answer",
                        _ => "failed to give a schema by its id",
                    };
                    let host = self.api.host();
                    builder.warn(SOURCE, format!("Schema Registry at {host} {cause}, so some records count as binary"));
                    Vec::new()
                }
            };
            self.known.insert(id, found);
        }
        self.known.get(&id).map_or(&[], Vec::as_slice)
    }

    async fn fetch(&self, id: u32) -> Result<Schema, ScanError> {
        let text = id.to_string();
        let found: Registered = self.api.get(self.api.url(&["schemas", "ids", &text])?).await?;
        Ok(Registered { id: Some(id), version: None, ..found }.into_schema(&["registry", &text], None))
    }
}

impl Registered {
    fn into_schema(self, name: &[&str], subject: Option<&str>) -> Schema {
        let kind = match self.schema_type.as_deref() {
            None | Some("AVRO") => SchemaType::Avro,
            Some("JSON") => SchemaType::JsonSchema,
            Some("PROTOBUF") => SchemaType::Protobuf,
            Some(_) => SchemaType::Unknown,
        };
        let facts =
            json!({"subjectName": subject, "subjectVersion": self.version, "schemaRegId": self.id, "schemaReg": true});
        let schema = schema(name, kind, self.schema);
        Schema { primitive: is_scalar(&schema), attributes: attributes(facts), ..schema }
    }
}
