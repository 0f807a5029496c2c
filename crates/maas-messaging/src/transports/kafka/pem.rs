//! Turns certificates and keys, which MaaS hands out as PEM or bare base64, into the tidy PEM that OpenSSL insists on.

const BASE64: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// Keeps every certificate of a bundle or chain, in order.
pub fn certificates(text: &str) -> String {
    tidy(text, "CERTIFICATE", |_| "CERTIFICATE")
}

pub fn private_key(text: &str) -> String {
    tidy(text, "PRIVATE KEY", key_label)
}

fn tidy(text: &str, wanted: &str, label_of_bare: impl Fn(&str) -> &str) -> String {
    if !text.contains("-----BEGIN ") {
        return block(label_of_bare(text), text);
    }
    let blocks = text.split("-----BEGIN ").skip(1).filter_map(|rest| {
        let mut parts = rest.split("-----");
        parts.next().filter(|label| label.ends_with(wanted)).zip(parts.next())
    });
    blocks.map(|(label, body)| block(label, body)).collect()
}

fn block(label: &str, body: &str) -> String {
    let mut packed: Vec<char> = body.chars().filter(|c| !c.is_whitespace()).collect();
    packed.resize(packed.len().next_multiple_of(4), '=');
    let lines: String = packed.chunks(64).flat_map(|line| line.iter().chain(&['\n'])).collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

/// Each format is a DER sequence that starts with a version. The type of what follows tells them apart.
fn key_label(base64: &str) -> &str {
    let sextets = base64.bytes().filter_map(|byte| BASE64.iter().position(|known| *known == byte));
    let start = sextets.chain(std::iter::repeat(0)).take(16).fold(0, |bits, sextet| bits << 6 | sextet as u128);
    let der = &start.to_be_bytes()[4..];
    let length_bytes = usize::from(der[1].saturating_sub(0x80));
    match der.get(5 + length_bytes) {
        Some(0x02) => "RSA PRIVATE KEY",
        Some(0x04) => "EC PRIVATE KEY",
        _ => "PRIVATE KEY",
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_bare_key_gets_the_label_of_its_format() {
        for (start, label) in [
            ("MIIEvQIBADANBgkqhkiG", "PRIVATE KEY"),
            ("MIGHAgEAMBMGByqGSM49", "PRIVATE KEY"),
            ("MIIEpAIBAAKCAQEAAAAA", "RSA PRIVATE KEY"),
            ("MHcCAQEEIAAAAAAAAAAA", "EC PRIVATE KEY"),
        ] {
            assert_eq!(private_key(start), format!("-----BEGIN {label}-----\n{start}\n-----END {label}-----\n"));
        }
    }

    #[test]
    fn each_takes_its_own_part_of_a_bundle_that_lost_its_line_breaks() {
        let (leaf, issuer) = (block("CERTIFICATE", &"a".repeat(100)), block("CERTIFICATE", "bbb"));
        let key = block("EC PRIVATE KEY", "cccc");
        let bundle = format!("subject=me\n{leaf}{}{key}{issuer}", block("EC PARAMETERS", "dddd")).replace('\n', " ");
        assert_eq!((certificates(&bundle), private_key(&bundle)), (leaf + &issuer, key));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn tidying_twice_changes_nothing(text in "[A-Za-z0-9+/= \né]{0,200}") {
            prop_assert_eq!(private_key(&private_key(&text)), private_key(&text));
            prop_assert_eq!(certificates(&certificates(&text)), certificates(&text));
        }
    }
}
