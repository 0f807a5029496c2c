//! Counts and config values, in every spelling that clients send.

use maas_domain::kafka::Factor;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{ObjectBuilder, Schema, SchemaType, Type};
use utoipa::{PartialSchema, ToSchema};

/// A whole number, also as text. Empty text is 0, which means not given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub(super) struct Count(pub i32);

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(try_from = "Value", into = "Value")]
pub(super) struct ReplicationFactor(pub Factor);

/// `None` is null, which is refused later, with the name of its key.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub(super) struct ConfigValue(pub Option<String>);

fn whole<T: TryFrom<i64>>(value: &Value, bits: u32) -> Result<T, String> {
    let number = match value {
        Value::String(text) if text.trim().is_empty() => Some(0),
        Value::String(text) => text.trim().parse().ok(),
        Value::Number(number) => number.as_i64().or_else(|| number.to_string().strip_suffix(".0")?.parse().ok()),
        _ => None,
    };
    let number = number.and_then(|number| T::try_from(number).ok());
    number.ok_or_else(|| format!("{value} is not a whole number of at most {bits} bits"))
}

impl TryFrom<Value> for Count {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        whole(&value, i32::BITS).map(Self)
    }
}

impl TryFrom<Value> for ReplicationFactor {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        if value == "inherit" {
            return Ok(Self(Factor::Inherit));
        }
        whole(&value, i16::BITS)
            .map(|count| Self(Factor::Count(count)))
            .map_err(|fault| format!("{fault}, nor \"inherit\""))
    }
}

impl From<ReplicationFactor> for Value {
    fn from(ReplicationFactor(factor): ReplicationFactor) -> Self {
        if let Factor::Count(count) = factor { count.into() } else { "inherit".into() }
    }
}

impl TryFrom<Value> for ConfigValue {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::Null => Ok(Self(None)),
            Value::String(text) => Ok(Self(Some(text))),
            // Kafka reads "1000" as a number of any type, and "1000.0" only as a fraction.
            Value::Number(number) => Ok(Self(Some(number.to_string().trim_end_matches(".0").to_owned()))),
            Value::Bool(flag) => Ok(Self(Some(flag.to_string()))),
            _ => Err("expected text, a number or a boolean; write a list as \"a,b\""),
        }
    }
}

macro_rules! schema_of {
    ($wire:ty, $description:literal, $($kind:ident),+) => {
        impl PartialSchema for $wire {
            fn schema() -> RefOr<Schema> {
                let kinds = SchemaType::from_iter([$(Type::$kind),+]);
                ObjectBuilder::new().schema_type(kinds).description(Some($description)).into()
            }
        }

        impl ToSchema for $wire {}
    };
}

schema_of!(Count, "A whole number, also as text. 0, -1 and \"\" leave it to the broker.", Integer, String);
schema_of!(ReplicationFactor, "A count, or \"inherit\" for the broker's default.", Integer, String);
schema_of!(ConfigValue, "The value of a topic config.", String, Number, Boolean);
