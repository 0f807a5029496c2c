//! One box of the drawing, with its details.

use maas_control::TopologySource;
use maas_domain::inventory::EntityKind;
use maas_topology::graph::{self, Kind};
use maas_topology::model::Role;
use serde_json::Value;

use super::layout::Point;
use super::text;
use crate::console::link;

/// The box says these already.
const SHOWN_OTHERWISE: [&str; 2] = ["type", "inferred"];

pub struct Node {
    pub name: String,
    /// As much of the name as fits.
    pub label: String,
    pub kind: String,
    /// Its class in the styles.
    pub tone: &'static str,
    pub is_producer: bool,
    pub is_inferred: bool,
    pub facts: Vec<(String, String)>,
    /// Title and address of the page of what MaaS manages here.
    pub page: Option<(&'static str, String)>,
    pub corner: Point,
}

impl Node {
    pub fn of(node: &graph::Node<'_>, source: &TopologySource) -> Self {
        let is_inferred = node.attributes.get("inferred") == Some(&Value::Bool(true));
        let facts = node.attributes.iter().filter(|(key, _)| !SHOWN_OTHERWISE.contains(&key.as_str()));
        let page = node.attributes.contains_key("classifier").then(|| match &source.vhost {
            Some(vhost) => ("Open the vhost", link::entity_named(EntityKind::Vhost, &source.instance, vhost)),
            None => ("Open the topic", link::entity_named(EntityKind::Topic, &source.instance, node.name)),
        });
        Self {
            name: node.name.to_owned(),
            label: if node.kind == Kind::Channel { text::label(node.name) } else { text::client_label(node.name) },
            kind: format!("{}{}", node.caption, if is_inferred { ", inferred" } else { "" }),
            tone: match node.kind {
                Kind::Client(role) => role.name(),
                Kind::Channel if node.caption != "exchange" => "channel",
                Kind::Channel | Kind::Pattern => "router",
            },
            is_producer: node.kind == Kind::Client(Role::Producer),
            is_inferred,
            facts: facts.map(|(key, value)| (text::heading(key), text::value(value))).collect(),
            page,
            corner: (0, 0),
        }
    }

    /// At the styles' 12 pixels, a letter of a fixed width takes up to 7.3.
    pub fn width(&self) -> i32 {
        24 + text::cells(&self.label).max(16) as i32 * 73 / 10
    }
}
