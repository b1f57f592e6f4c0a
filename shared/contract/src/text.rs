//! Small text tools.

use std::error::Error;

use sha2::{Digest, Sha256};

/// The first `length` hexadecimal digits (64 at most) of a hash of the parts.
pub fn digest(parts: &[&str], length: usize) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part.as_bytes());
    }
    let mut digits = hex::encode(hasher.finalize());
    digits.truncate(length);
    digits
}

/// Cuts text to `max_bytes`, marking the cut.
pub fn shorten(text: &str, max_bytes: usize) -> String {
    cut(text, max_bytes, || "...".to_owned())
}

/// Cuts text to `max_bytes` in a way that keeps different texts different.
pub fn shorten_uniquely(text: &str, max_bytes: usize) -> String {
    cut(text, max_bytes, || format!("-{}", digest(&[text], 12)))
}

fn cut(text: &str, max_bytes: usize, ending: impl FnOnce() -> String) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let ending = ending();
    let kept = text.floor_char_boundary(max_bytes.saturating_sub(ending.len()));
    format!("{}{ending}", &text[..kept])
}

/// The candidate that `given` was most likely meant to be.
pub fn nearest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LEAST_SIMILARITY: f64 = 0.7;
    let given = shorten(given, 128).to_lowercase();
    // Jaro's measure misses two swapped letters in a word as short as Max.
    let similarity = |name: String| {
        let is_one_slip = name.len() > 2 && strsim::osa_distance(&given, &name) == 1;
        strsim::jaro_winkler(&given, &name).max(if is_one_slip { LEAST_SIMILARITY } else { 0.0 })
    };
    candidates
        .into_iter()
        .map(|candidate| (similarity(candidate.to_lowercase()), candidate))
        .filter(|(similarity, _)| *similarity >= LEAST_SIMILARITY)
        .max_by(|one, other| one.0.total_cmp(&other.0))
        .map(|(_, candidate)| candidate)
}

/// Suggests the nearest candidate, or lists them all when none is near.
pub fn suggest(given: &str, candidates: &[&str]) -> String {
    match nearest(given, candidates.iter().copied()) {
        Some(candidate) => format!("did you mean {candidate}?"),
        None => format!("use one of {}", candidates.join(", ")),
    }
}

/// Only an error's innermost message: the outer ones are vague, and debug output would quote a reply.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(shorten("aééé", 7), "aééé");
        assert_eq!(shorten("aéééé", 7), "aé...");
    }

    #[test]
    fn a_digest_tells_where_its_parts_meet() {
        assert_ne!(digest(&["ab", "c"], 16), digest(&["a", "bc"], 16));
    }

    #[test]
    fn a_far_guess_gets_the_whole_list() {
        assert_eq!(suggest("fck_nat", &["managed", "fck-nat"]), "did you mean fck-nat?");
        assert_eq!(suggest("Mxa", &["Min", "Max"]), "did you mean Max?");
        assert_eq!(suggest("zzz", &["managed", "fck-nat"]), "use one of managed, fck-nat");
    }
}
