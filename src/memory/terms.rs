//! Text as the terms that it is searched by.

use std::hash::{DefaultHasher, Hash, Hasher};

use rust_stemmers::{Algorithm, Stemmer};

use super::concepts;
use crate::output::shape;

pub type Term = u64;

const FILLERS: &str = "a about after again all also an and any are as at be been before being but by can could did do does \
    doing for from get gets getting got had has have how i if in into is it its just keep keeps me my no not of on once one only \
    or our s seems should since so some still t than that the their them then there these they this to too until us was we \
    were what when where whether which while who why will with would you";
/// A single one of these says as little as those.
const HAN_FILLERS: &str = "的了是在和又也就都吗呢吧把被个这那有不到为与后时上中";

pub fn hashed(words: impl Hash) -> Term {
    let mut hasher = DefaultHasher::new();
    words.hash(&mut hasher);
    hasher.finish()
}

/// Chinese, Japanese and Korean, whose words have no spaces between them.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}')
}

pub(super) fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(&word.to_lowercase()).into()
}

/// `KubePodOOMKilled` is four.
fn humps(word: &str) -> Vec<&str> {
    let chars: Vec<_> = word.char_indices().collect();
    let starts_one = |place: &usize| {
        let (before, here, after) = (chars[place - 1].1, chars[*place].1, chars.get(place + 1).map(|(_, c)| *c));
        here.is_uppercase()
            && (before.is_lowercase() || (before.is_uppercase() && after.is_some_and(char::is_lowercase)))
    };
    let mut cuts: Vec<_> =
        [0].into_iter().chain((1..chars.len()).filter(starts_one).map(|place| chars[place].0)).collect();
    cuts.push(word.len());
    cuts.windows(2).map(|cut| &word[cut[0]..cut[1]]).collect()
}

/// Sorted, and each once. A word also counts as the concept that it stands for.
pub fn of(text: &str) -> Vec<Term> {
    let mut words = Vec::new();
    for run in text.split(|c: char| !is_unspaced(c)).filter(|run| !run.is_empty()) {
        let chars: Vec<_> = run.chars().collect();
        words.extend(chars.windows(2).map(String::from_iter));
        words.extend(chars.iter().filter(|c| !HAN_FILLERS.contains(**c)).map(char::to_string));
    }
    for word in text.split(|c: char| !c.is_alphanumeric() || is_unspaced(c)).filter(|word| !word.is_empty()) {
        let parts = humps(word);
        let whole = (parts.len() > 1).then_some(word);
        let telling = parts
            .into_iter()
            .chain(whole)
            .filter(|part| !FILLERS.split(' ').any(|filler| filler.eq_ignore_ascii_case(part)));
        words.extend(telling.map(stem));
    }
    let mut terms: Vec<_> = words.iter().flat_map(|word| concepts::of(word).chain([hashed(word)])).collect();
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// Whether two sentences say much the same, whatever their times and sizes.
pub fn are_alike(one: &str, other: &str) -> bool {
    let (one, other) = (of(&shape(one, &[])), of(&shape(other, &[])));
    let shared = one.iter().filter(|term| other.contains(term)).count();
    10 * shared >= 6 * (one.len() + other.len() - shared)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(one: &str, other: &str) -> bool {
        of(one).iter().any(|term| of(other).contains(term))
    }

    #[test]
    fn words_meet_across_their_forms_and_languages() {
        for [one, other] in [
            ["KubePodOOMKilled", "oom"],
            ["restarting", "Restarts"],
            ["磁盘已满", "根分区的磁盘"],
            ["nginx日志", "NGINX"],
            ["证书", "TLS"],
        ] {
            assert!(share(one, other), "{one}");
        }
        assert!(!share("why is it the one", "what is it") && !share("磁盘", "nginx"));
    }
}
