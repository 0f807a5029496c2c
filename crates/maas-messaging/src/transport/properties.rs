use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde_json::Value;

use crate::error::quoted;
use crate::{Error, Result};

/// The properties of an instance. One that its transport never asks for refuses the configuration.
///
/// Quoting does not matter, and an empty value counts as none. No error quotes a value.
pub struct Properties {
    values: BTreeMap<String, Value>,
    asked: Vec<String>,
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

impl Properties {
    pub(crate) fn new(values: BTreeMap<String, Value>) -> Self {
        Self { values, asked: Vec::new() }
    }

    /// The error for a property whose value breaks a rule, such as "a port".
    pub fn refusal(name: &str, rule: impl Display) -> Error {
        Error::Config(format!("the property {name} must be {rule}"))
    }

    /// Any value.
    pub fn value(&mut self, name: &str) -> Option<&Value> {
        self.asked.push(name.to_owned());
        self.values.get(name).filter(|value| !value.is_null() && **value != "")
    }

    /// Text.
    pub fn text(&mut self, name: &str) -> Result<Option<String>> {
        self.value(name).map(|value| scalar(value).ok_or_else(|| Self::refusal(name, "text"))).transpose()
    }

    /// A number within a range.
    pub fn number<T: FromStr + PartialOrd + Display>(
        &mut self,
        name: &str,
        range: RangeInclusive<T>,
    ) -> Result<Option<T>> {
        let read = |value| scalar(value)?.trim().parse().ok().filter(|number| range.contains(number));
        let kind = if "0.5".parse::<T>().is_ok() { "number" } else { "whole number" };
        let refusal = || Self::refusal(name, format_args!("a {kind} from {} to {}", range.start(), range.end()));
        self.value(name).map(|value| read(value).ok_or_else(refusal)).transpose()
    }

    /// `true` or `false`.
    pub fn flag(&mut self, name: &str) -> Result<Option<bool>> {
        let read = |value| match scalar(value).unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(Self::refusal(name, "true or false")),
        };
        self.value(name).map(read).transpose()
    }

    /// A mapping of names to text, which is empty if it is not given.
    pub fn texts(&mut self, name: &str) -> Result<BTreeMap<String, String>> {
        let Some(value) = self.value(name) else { return Ok(BTreeMap::new()) };
        let read = value
            .as_object()
            .and_then(|all| all.iter().map(|(key, value)| Some((key.clone(), scalar(value)?))).collect());
        read.ok_or_else(|| Self::refusal(name, "a mapping of names to plain values"))
    }

    pub(crate) fn refuse_unknown(&self) -> Result<()> {
        let Some(unknown) = self.values.keys().find(|name| !self.asked.contains(name)) else { return Ok(()) };
        let known = if self.asked.is_empty() { "none".to_owned() } else { self.asked.join(", ") };
        Err(Error::Config(format!("the property {} is unknown; this kind takes {known}", quoted(unknown))))
    }
}
