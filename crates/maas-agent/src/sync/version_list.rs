//! The control plane's list of blue/green versions, folded from its messages.
//!
//! Invariant: no I/O, and no error quotes a message.

use serde_json::Value;

use crate::proxy::MAX_BODY_BYTES;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadMessage {
    #[error("it is not JSON")]
    NotJson,
    #[error("it has neither `state` nor `changes`")]
    NeitherKey,
    #[error("its `{0}` is not an array")]
    NotAnArray(&'static str),
    #[error("one of its changes is not an object")]
    BadChange,
    #[error("one of its entries is not an object with a string `version`")]
    BadEntry,
    #[error("the list would be over the {} MiB that maas-server takes", MAX_BODY_BYTES >> 20)]
    TooLarge,
}

/// Every entry is an object with a `version`. Its other fields are for the server to judge.
#[derive(Default)]
pub struct VersionList(Vec<Value>);

impl VersionList {
    /// Applies all of a message or none of it, and returns the new list as JSON.
    pub fn apply(&mut self, message: &[u8]) -> Result<String, BadMessage> {
        let message: Value = serde_json::from_slice(message).map_err(|_| BadMessage::NotJson)?;
        let (state, changes) = (array(&message, "state")?, array(&message, "changes")?);
        state.or(changes).ok_or(BadMessage::NeitherKey)?;

        let entries = state.unwrap_or(&self.0).iter().map(|value| entry(value).cloned());
        let mut entries = entries.collect::<Result<_, _>>()?;
        for change in changes.unwrap_or_default() {
            apply_change(&mut entries, change)?;
        }
        let json = Value::from(entries.as_slice()).to_string();
        if json.len() > MAX_BODY_BYTES {
            return Err(BadMessage::TooLarge);
        }
        self.0 = entries;
        Ok(json)
    }
}

fn apply_change(entries: &mut Vec<Value>, change: &Value) -> Result<(), BadMessage> {
    change.as_object().ok_or(BadMessage::BadChange)?;
    let side = |key| field(change, key).map(entry).transpose();
    let position = side("old")?.and_then(|old| entries.iter().position(|entry| entry["version"] == old["version"]));
    match (position, side("new")?) {
        (Some(position), Some(new)) => entries[position] = new.clone(),
        (Some(position), None) => drop(entries.remove(position)),
        (None, Some(new)) => entries.push(new.clone()),
        (None, None) => {}
    }
    Ok(())
}

fn entry(value: &Value) -> Result<&Value, BadMessage> {
    value["version"].is_string().then_some(value).ok_or(BadMessage::BadEntry)
}

fn array<'a>(message: &'a Value, key: &'static str) -> Result<Option<&'a [Value]>, BadMessage> {
    field(message, key).map(|value| value.as_array().map(Vec::as_slice).ok_or(BadMessage::NotAnArray(key))).transpose()
}

/// Null counts as absent.
fn field<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    object.get(key).filter(|value| !value.is_null())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::option;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn v(number: u8, stage: &str) -> Value {
        json!({"version": format!("v{number}"), "stage": stage})
    }

    fn apply(list: &mut VersionList, message: &Value) -> Result<Value, BadMessage> {
        list.apply(message.to_string().as_bytes()).map(|json| serde_json::from_str(&json).unwrap())
    }

    fn two_versions() -> VersionList {
        VersionList(vec![v(1, "ACTIVE"), v(2, "CANDIDATE")])
    }

    #[test]
    fn a_state_replaces_the_list_and_keeps_every_field_in_order() {
        let state = r#"[{"stage":"ACTIVE","version":"v3","extra":{"b":null,"a":[1]}},{"version":"v1"}]"#;
        let mut list = two_versions();

        assert_eq!(list.apply(format!(r#"{{"state":{state},"changes":null}}"#).as_bytes()).unwrap(), state);
        assert_eq!(list.apply(br#"{"state":[]}"#).unwrap(), "[]");
    }

    #[test]
    fn changes_replace_remove_or_append_in_turn() {
        let (first, second, third) = (v(1, "ACTIVE"), v(2, "CANDIDATE"), v(3, "CANDIDATE"));
        let cases = [
            (json!([{"old": v(1, "other"), "new": v(1, "LEGACY")}]), json!([v(1, "LEGACY"), second])),
            (json!([{"old": first, "new": null}]), json!([second])),
            (json!([{"old": null, "new": third}]), json!([first, second, third])),
            (json!([{"old": v(9, "LEGACY"), "new": third}]), json!([first, second, third])),
            (json!([{"old": third, "new": null}, {}]), json!([first, second])),
            (json!([{"new": third}, {"old": third, "new": v(3, "ACTIVE")}]), json!([first, second, v(3, "ACTIVE")])),
        ];
        for (changes, expected) in cases {
            assert_eq!(apply(&mut two_versions(), &json!({"changes": changes})), Ok(expected), "{changes}");
        }
    }

    #[test]
    fn a_bad_message_is_named_and_changes_nothing() {
        let cases = [
            (json!([]), BadMessage::NeitherKey),
            (json!({"state": null}), BadMessage::NeitherKey),
            (json!({"state": "v2"}), BadMessage::NotAnArray("state")),
            (json!({"state": [], "changes": {}}), BadMessage::NotAnArray("changes")),
            (json!({"state": [v(3, "ACTIVE"), {"stage": "LEGACY"}]}), BadMessage::BadEntry),
            (json!({"state": [null]}), BadMessage::BadEntry),
            (json!({"changes": [{"old": {"version": 1}}]}), BadMessage::BadEntry),
            (json!({"changes": [{"old": v(1, "ACTIVE"), "new": "v1"}]}), BadMessage::BadEntry),
            (json!({"changes": [{"new": v(3, "ACTIVE")}, 7]}), BadMessage::BadChange),
            (json!({"changes": [{"new": v(3, &"x".repeat(MAX_BODY_BYTES))}]}), BadMessage::TooLarge),
        ];
        let mut list = two_versions();
        assert_eq!(list.apply(b"{"), Err(BadMessage::NotJson));
        for (message, fault) in cases {
            assert_eq!(apply(&mut list, &message), Err(fault));
            assert_eq!(list.0, two_versions().0);
        }
    }

    fn changes() -> impl Strategy<Value = Vec<Value>> {
        let side = || option::of((1..5u8, "ACTIVE|LEGACY|CANDIDATE").prop_map(|(number, stage)| v(number, &stage)));
        vec((side(), side()).prop_map(|(old, new)| json!({"old": old, "new": new})), 0..8)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn how_changes_are_split_into_messages_does_not_matter(changes in changes()) {
            let (mut together, mut apart) = (two_versions(), two_versions());

            apply(&mut together, &json!({"changes": changes})).unwrap();
            for change in changes {
                apply(&mut apart, &json!({"changes": [change]})).unwrap();
            }

            prop_assert_eq!(together.0, apart.0);
        }

        #[test]
        fn one_bad_change_undoes_all_the_others(mut changes in changes(), place: usize) {
            changes.insert(place % (changes.len() + 1), json!({"new": {}}));
            let mut list = two_versions();

            prop_assert_eq!(apply(&mut list, &json!({"changes": changes})), Err(BadMessage::BadEntry));
            prop_assert_eq!(list.0, two_versions().0);
        }
    }
}
