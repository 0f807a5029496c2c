//! What all steps of a conversion share: decoding rows, and keeping the constraints that the store would enforce.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use maas_api::ClassifierBody;
use maas_api::read::{self, ReadError};
use maas_domain::drift::Flag;
use maas_domain::{Change, Claim, Classifier, Key, Provenance, Record, Refusal, Registry};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::table::{Row, Table};
use crate::{Converted, RequestCount, Snapshot};

/// Something that the operator must know about one row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// Such as "kafka_topics, id 7".
    pub row: String,
    pub cause: String,
    pub fix: String,
}

pub(crate) struct Fault {
    cause: String,
    fix: String,
}

impl Fault {
    pub(crate) fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: fix.into() }
    }

    pub(crate) fn in_row(cause: impl Into<String>) -> Self {
        Self::new(cause, "correct the row, or delete it")
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::in_row(refusal.to_string())
    }
}

impl From<ReadError> for Fault {
    fn from(error: ReadError) -> Self {
        Self::in_row(error.to_string())
    }
}

/// A row, as the operator can find it.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    table: &'static Table,
    key: &'a str,
}

impl Place<'_> {
    fn remark(self, Fault { cause, fix }: Fault) -> Remark {
        Remark { row: self.to_string(), cause, fix }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} {}", self.table.name, self.table.key, self.key)
    }
}

/// Rows by the id of the row that they belong to.
pub(crate) struct Children<'a, R>(BTreeMap<i64, Vec<(Place<'a>, R)>>);

impl<'a, R> Children<'a, R> {
    pub(crate) fn take(&mut self, parent: i64) -> Vec<(Place<'a>, R)> {
        self.0.remove(&parent).unwrap_or_default()
    }
}

pub(crate) struct Conversion<'a> {
    pub snapshot: &'a Snapshot,
    pub created: Provenance,
    /// Without the topics, which are many and which no step looks up.
    pub registry: Registry,
    /// Also those that cannot be taken, so that one bad instance is not a problem of each of its topics.
    pub instances: HashSet<Key>,
    topics: Vec<Record>,
    keys: HashMap<Key, Place<'a>>,
    claims: HashMap<Claim, Place<'a>>,
    problems: Vec<Remark>,
    notes: Vec<Remark>,
}

impl<'a> Conversion<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, created: Provenance) -> Self {
        let (registry, instances, topics, keys, claims, problems, notes) = Default::default();
        Self { snapshot, created, registry, instances, topics, keys, claims, problems, notes }
    }

    /// Hands `take` each row of a table. One that it refuses is a problem, and the rest go on.
    pub(crate) fn each<R: Row>(&mut self, mut take: impl FnMut(&mut Self, Place<'a>, R) -> Result<(), Fault>) {
        for (key, json) in self.snapshot.rows(R::TABLE) {
            let place = Place { table: R::TABLE, key };
            let taken = read::json(json.as_bytes()).map_err(Fault::from).and_then(|row| take(self, place, row));
            self.check(place, taken);
        }
    }

    pub(crate) fn children<R: Row>(&mut self, parent: impl Fn(&R) -> i64) -> Children<'a, R> {
        let mut children = BTreeMap::<_, Vec<_>>::new();
        self.each(|_, place, row: R| {
            children.entry(parent(&row)).or_default().push((place, row));
            Ok(())
        });
        Children(children)
    }

    /// After all rows of `P` have taken theirs. The children of a row that could not be decoded are no orphans.
    pub(crate) fn refuse_orphans<P: Row, R>(&mut self, left: Children<'a, R>) {
        let parents = self.snapshot.rows(P::TABLE).iter().filter_map(|(key, _)| key.parse().ok());
        let parents: HashSet<i64> = parents.collect();
        for (parent, rows) in left.0.into_iter().filter(|(parent, _)| !parents.contains(parent)) {
            for (place, _) in rows {
                self.refuse(place, Fault::in_row(format!("it belongs to {} {parent}, which is gone", P::TABLE.name)));
            }
        }
    }

    pub(crate) fn check<T>(&mut self, place: Place<'_>, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.refuse(place, fault)).ok()
    }

    pub(crate) fn refuse(&mut self, place: Place<'_>, fault: Fault) {
        self.problems.push(place.remark(fault));
    }

    pub(crate) fn note(&mut self, place: Place<'_>, cause: impl Into<String>, fix: impl Into<String>) {
        self.notes.push(place.remark(Fault::new(cause, fix)));
    }

    /// The old database has a column for the namespace beside the classifier's, and only the latter counts here.
    pub(crate) fn classifier(&mut self, place: Place<'_>, json: &str, namespace: &str) -> Result<Classifier, Fault> {
        let classifier = read::json::<ClassifierBody>(json.as_bytes()).map_err(|error| error.within("classifier"))?;
        let classifier = classifier.parse()?;
        if !namespace.is_empty() && namespace != classifier.namespace() {
            let cause = format!("it was listed under '{namespace}', and its classifier is {classifier}");
            self.note(place, cause, "search for it, and delete it, in its classifier's namespace");
        }
        Ok(classifier)
    }

    pub(crate) fn add(&mut self, place: Place<'a>, record: Record) -> Result<(), Fault> {
        for link in record.links() {
            if let Key::Instance(broker, id) = &link
                && !self.instances.contains(&link)
            {
                return Err(Fault::in_row(format!("{record} names {broker} instance '{id}', which is not registered")));
            }
        }
        let (key, claims) = (record.key(), record.claims());
        if let Some(other) = self.keys.get(&key) {
            let aside = if matches!(key, Key::Account(_)) { ", since usernames ignore case" } else { "" };
            return Err(clash(format!("{record} is the same as the row {other}{aside}")));
        }
        if let Some((claim, other)) = claims.iter().find_map(|claim| Some((claim, self.claims.get(claim)?))) {
            let what = if matches!(claim, Claim::TopicClassifier(_)) { "classifier" } else { "name on the broker" };
            return Err(clash(format!("{record} has the same {what} as the row {other}")));
        }
        self.keys.insert(key, place);
        self.claims.extend(claims.into_iter().map(|claim| (claim, place)));
        match record {
            Record::Topic(_) => self.topics.push(record),
            _ => self.registry.apply(Change::Put(record)),
        }
        Ok(())
    }

    pub(crate) fn finish(self, requests: Vec<RequestCount>, last_tracking_id: i64) -> Converted {
        let mut records: Vec<_> = self.registry.records().cloned().chain(self.topics).collect();
        let namespaces: BTreeSet<_> = records.iter().filter_map(|record| record.label().0).collect();
        let pause = |namespace: &str| Record::Flag(Arc::new(Flag::Paused(namespace.to_owned())));
        let pauses: Vec<_> = namespaces.into_iter().map(pause).collect();
        records.extend(pauses);
        Converted { records, requests, last_tracking_id, problems: self.problems, notes: self.notes }
    }
}

pub(crate) fn clash(cause: String) -> Fault {
    Fault::new(cause, "rename or delete one of the two")
}

/// Reads a body of the API that was put together from columns, so that the API's own rules apply to it.
pub(crate) fn body<T: DeserializeOwned>(json: &Value) -> Result<T, ReadError> {
    read::json(json.to_string().as_bytes())
}

/// In the old database, empty text means absent.
pub(crate) fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}
