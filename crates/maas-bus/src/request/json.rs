//! Reads one level of JSON, and stops at the first member too many. What lies deeper stays text, so nesting costs nothing.

use std::fmt;

use serde::Deserializer;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

pub fn members(text: &str, most: usize) -> serde_json::Result<Vec<(String, &RawValue)>> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let members = reader.deserialize_map(Members(most))?;
    reader.end().map(|()| members)
}

pub fn items(text: &str, most: usize) -> serde_json::Result<Vec<&RawValue>> {
    serde_json::Deserializer::from_str(text).deserialize_seq(Items(most))
}

fn collect<T, E: Error>(most: usize, mut next: impl FnMut() -> Result<Option<T>, E>) -> Result<Vec<T>, E> {
    let mut all = Vec::new();
    while let Some(one) = next()? {
        if all.len() == most {
            return Err(E::custom(format_args!("more than {most} entries")));
        }
        all.push(one);
    }
    Ok(all)
}

struct Members(usize);

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        collect(self.0, || map.next_entry())
    }
}

struct Items(usize);

impl<'a> Visitor<'a> for Items {
    type Value = Vec<&'a RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        collect(self.0, || list.next_element())
    }
}
