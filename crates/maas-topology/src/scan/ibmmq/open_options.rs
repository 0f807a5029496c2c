//! What a handle's `openopts` say about its application.

use serde_json::Value;

use crate::model::Role;

/// MQOO_INPUT_AS_Q_DEF, MQOO_INPUT_SHARED and MQOO_INPUT_EXCLUSIVE.
const INPUT: u64 = 0x1 | 0x2 | 0x4;
const OUTPUT: u64 = 0x10;

/// The options may be a list of names, one text of names, or their sum.
pub fn roles(options: &Value) -> impl Iterator<Item = Role> + use<> {
    let has = |bits: u64, name: &str| match options.as_u64() {
        Some(sum) => sum & bits != 0,
        None => options.to_string().to_uppercase().contains(name),
    };
    let (reads, writes) = (has(INPUT, "MQOO_INPUT"), has(OUTPUT, "MQOO_OUTPUT"));
    [reads.then_some(Role::Consumer), writes.then_some(Role::Producer)].into_iter().flatten()
}
