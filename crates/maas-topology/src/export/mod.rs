//! A document in other notations.
//!
//! Invariant: a name is text in each of them, whatever it holds.

mod asyncapi;
mod diagram;
mod yaml;

use std::str::FromStr;

use serde_json::json;

use crate::Topology;
use crate::graph::Graph;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Json,
    AsyncApi,
    AsyncApiYaml,
    Mermaid,
    Dot,
}

impl Format {
    pub const ALL: [Self; 5] = [Self::Json, Self::AsyncApi, Self::AsyncApiYaml, Self::Mermaid, Self::Dot];

    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::AsyncApi => "asyncapi",
            Self::AsyncApiYaml => "asyncapi-yaml",
            Self::Mermaid => "mermaid",
            Self::Dot => "dot",
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Json | Self::AsyncApi => "application/json",
            Self::AsyncApiYaml => "application/yaml",
            Self::Mermaid => "text/plain; charset=utf-8",
            Self::Dot => "text/vnd.graphviz; charset=utf-8",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the format must be one of {}", Format::ALL.map(Format::name).join(", "))]
pub struct UnknownFormat;

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(name: &str) -> Result<Self, UnknownFormat> {
        Self::ALL.into_iter().find(|format| format.name() == name).ok_or(UnknownFormat)
    }
}

/// It ends with a line break.
pub fn render(topology: &Topology, format: Format) -> String {
    match format {
        Format::Json => pretty(topology),
        Format::AsyncApi => pretty(&asyncapi::document(topology)),
        Format::AsyncApiYaml => yaml::write(&asyncapi::document(topology)),
        Format::Mermaid => diagram::mermaid(&Graph::of(topology)),
        Format::Dot => diagram::dot(&Graph::of(topology)),
    }
}

fn pretty(document: &impl serde::Serialize) -> String {
    let text = serde_json::to_string_pretty(document).expect("every key is a string");
    // Those below a space are escaped already, or are the layout.
    escape_unseen(&text) + "\n"
}

/// As in JSON and YAML.
fn quoted(text: &str) -> String {
    escape_unseen(&json!(text).to_string())
}

fn escape_unseen(json: &str) -> String {
    json.chars().fold(String::with_capacity(json.len()), |mut text, c| {
        match c > ' ' && is_unseen(c) {
            true => text.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => text.push(c),
        }
        text
    })
}

/// It would steer a terminal, reorder or break a line, or be refused by a reader of YAML or SVG.
fn is_unseen(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
