//! Durations as Go writes them, which is what existing MaaS deployments hold.

use std::time::Duration;

const SECOND: u128 = 1_000_000_000;

/// Reads `500ms`, `1m30s` or `1.5h`. Every number needs a unit, and the sum is at most 292 years, as in Go.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    let mut total: u128 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        total = total.checked_add(nanoseconds(number, unit)?)?;
        if tail.is_empty() {
            return Some(Duration::from_nanos(i64::try_from(total).ok()?.unsigned_abs()));
        }
        rest = tail;
    }
}

fn nanoseconds(number: &str, unit: &str) -> Option<u128> {
    let unit = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => 60 * SECOND,
        "h" => 3_600 * SECOND,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let scale = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    Some(digits.checked_mul(unit)? / scale)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_what_go_reads() {
        let cases = [("0s", 0), ("500ms", 500), ("1m30s", 90_000), ("1.5h", 5_400_000), (".5s", 500), ("+2.s", 2_000)];
        for (text, milliseconds) in cases {
            assert_eq!(parse_duration(text), Some(Duration::from_millis(milliseconds)), "{text}");
        }
        assert_eq!(parse_duration("1µs2us3ns"), Some(Duration::from_nanos(3_003)));
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "0", "10", "s", ".s", "1m30", "-1s", "1d", "1 s", "1S", "1,5s", "1.2.3s", "1e3s", "2562048h"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn parts_add_up(hours in 0..9_999_u64, minutes in 0..999_u64, seconds in 0..999_u64, millis in 0..999_u64) {
            let expected = Duration::from_millis(((hours * 60 + minutes) * 60 + seconds) * 1_000 + millis);
            prop_assert_eq!(parse_duration(&format!("{hours}h{minutes}m{seconds}.{millis:03}s")), Some(expected));
        }

        #[test]
        fn any_text_is_refused_or_safe_to_add_to_the_clock(text in "([0-9.]{0,45}(h|m|s|µs|é|)){0,3}") {
            let duration = parse_duration(&text).unwrap_or_default();
            prop_assert!(std::time::Instant::now().checked_add(duration).is_some());
        }
    }
}
