//! Which paths belong to operators. The agent forwards none of them, however much its account may do.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// Under `/api/v1` and `/api/v2`, each with all below it.
const VERSIONED: [&[&str]; 9] = [
    &["auth"],
    &["namespace"],
    &["monitoring"],
    &["kafka", "instance"],
    &["kafka", "instances"],
    &["rabbit", "instance"],
    &["rabbit", "instances"],
    &["bus", "instance"],
    &["bus", "instances"],
];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClosedPath {
    #[error("the agent does not forward administrative routes; call maas-server with an account that may use them")]
    Administrative,
    /// Something on the way might rewrite it into an administrative route.
    #[error("the agent does not forward a path with a backslash, or a . or .. segment")]
    Ambiguous,
}

/// Compares whole, percent-decoded segments, ignoring case and empty ones.
pub fn check(raw_path: &str) -> Result<(), ClosedPath> {
    let path: Cow<[u8]> = percent_decode_str(raw_path).into();
    let segments = path.split(|&byte| byte == b'/').filter(|segment| !segment.is_empty());
    if path.contains(&b'\\') || segments.clone().any(|segment| matches!(segment, b"." | b"..")) {
        return Err(ClosedPath::Ambiguous);
    }
    let mut rest = segments;
    let head: [&[u8]; 4] = std::array::from_fn(|_| rest.next().unwrap_or_default());
    let is_versioned = starts_with(&head, &["api", "v1"]) || starts_with(&head, &["api", "v2"]);
    let is_administrative = starts_with(&head, &["api", "bluegreen"])
        || (is_versioned && VERSIONED.iter().any(|route| starts_with(&head[2..], route)));
    if is_administrative { Err(ClosedPath::Administrative) } else { Ok(()) }
}

fn starts_with(segments: &[&[u8]], names: &[&str]) -> bool {
    segments.iter().zip(names).all(|(segment, name)| segment.eq_ignore_ascii_case(name.as_bytes()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const ADMINISTRATIVE: &str =
        "/api/(bluegreen|v[12]/(auth|namespace|monitoring|(kafka|rabbit|bus)/instances?))(/[a-z]{1,5}){0,2}";
    const ORDINARY: &str = "/api/v[12]/(tenants|config|authors|(kafka|rabbit|bus)/(topic|vhost|channel|instance-designator))\
                            (/(auth|namespace|instance|a\\.b|\\.\\.\\.)){0,2}";

    /// A path with letters in either case, slashes doubled, and bytes percent-encoded, all at random.
    fn spellings(paths: &'static str) -> impl Strategy<Value = String> {
        (paths, prop::collection::vec(any::<(bool, bool)>(), 80)).prop_map(|(path, choices)| {
            let respell = |(byte, (changed, escaped)): (u8, (bool, bool))| {
                let byte = if changed { byte.to_ascii_uppercase() } else { byte };
                let spelled = if escaped { format!("%{byte:02x}") } else { char::from(byte).to_string() };
                spelled.repeat(if changed && byte == b'/' { 2 } else { 1 })
            };
            path.bytes().zip(choices).map(respell).collect()
        })
    }

    #[test]
    fn short_and_odd_paths_pass() {
        for path in
            ["/api", "/api/", "/api/v1", "/api/v2/kafka", "/api/composite/auth", "/api/v1/%ff%", "/api/v1/%252e"]
        {
            assert_eq!(check(path), Ok(()), "{path}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_spelling_opens_an_administrative_route(path in spellings(ADMINISTRATIVE)) {
            prop_assert_eq!(check(&path), Err(ClosedPath::Administrative));
        }

        #[test]
        fn no_spelling_closes_an_ordinary_route(path in spellings(ORDINARY)) {
            prop_assert_eq!(check(&path), Ok(()));
        }

        #[test]
        fn dots_and_backslashes_are_refused_at_any_depth(
            path in spellings(r"/api(/[a-z]{1,3}){0,6}/(\.|\.\.|a\\b)(/[a-z]{0,3}){0,2}"),
        ) {
            prop_assert_eq!(check(&path), Err(ClosedPath::Ambiguous));
        }
    }
}
