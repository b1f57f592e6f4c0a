//! Durations as users write them.

use jiff::SignedDuration;

const UNITS: [(char, i64); 4] = [('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];

/// Reads `90s`, `10m`, `4h`, `2d`, `1h30m` or plain seconds.
pub fn parse_duration(text: &str) -> Result<SignedDuration, String> {
    let text = text.trim().to_lowercase();
    let whole = |digits: &str| digits.trim().parse::<u32>().ok().map(i64::from);
    let with_units = || {
        text.split_inclusive(char::is_alphabetic).try_fold(0_i64, |total, piece| {
            let (count, unit) =
                UNITS.iter().find_map(|(name, unit)| Some((piece.strip_suffix(*name)?, unit)))?;
            total.checked_add(whole(count)? * unit)
        })
    };
    whole(&text)
        .or_else(|| with_units().filter(|seconds| !text.is_empty() && *seconds <= i64::from(u32::MAX)))
        .map(SignedDuration::from_secs)
        .ok_or_else(|| "is not a duration; write it as 90s, 10m, 4h or a number of seconds".to_owned())
}

/// Writes a duration to the second, in the form that [`parse_duration`] reads.
pub fn format_duration(duration: SignedDuration) -> String {
    let mut left = duration.as_secs().max(0);
    let mut text = String::new();
    for (name, unit) in UNITS {
        if left >= unit {
            text.push_str(&format!("{}{name}", left / unit));
            left %= unit;
        }
    }
    if text.is_empty() { "0s".to_owned() } else { text }
}

/// For `#[serde(with)]`: a normalised duration is a number of seconds.
pub mod seconds {
    use jiff::SignedDuration;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(duration: &SignedDuration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i64(duration.as_secs())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SignedDuration, D::Error> {
        i64::deserialize(deserializer).map(SignedDuration::from_secs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_documented_form_is_read() {
        for (text, seconds) in [("90s", 90), ("10m", 600), ("4H", 14_400), ("300", 300), ("1h 30m", 5400)] {
            assert_eq!(parse_duration(text), Ok(SignedDuration::from_secs(seconds)), "{text}");
        }
        assert_eq!(format_duration(SignedDuration::from_secs(5400)), "1h30m");
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "m", "-5m", "1.5h", "5 minutes", "1h30", "4294967295d", "5é"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
