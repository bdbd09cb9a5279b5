//! The words of a search.

use regex::bytes::{Regex, RegexBuilder};

use crate::text;

/// Any beyond these narrow nothing that a person would notice.
const MAX_WORDS: usize = 12;
const MAX_CHARS: usize = 300;

pub struct Words {
    lower_case: Vec<String>,
    /// Of each, the longest stretch that JSON would write as it is.
    hints: Vec<Regex>,
}

impl Words {
    pub fn of<'a>(typed: impl IntoIterator<Item = &'a str>) -> Self {
        let words: Vec<_> = typed.into_iter().flat_map(str::split_whitespace).take(MAX_WORDS).collect();
        let hint = |word: &&str| {
            let stretch = word.split(|c: char| "=\"\\".contains(c) || c.is_control()).max_by_key(|part| part.len())?;
            let stretch = text::clip(stretch, MAX_CHARS);
            RegexBuilder::new(&regex::escape(stretch.trim_end_matches('…'))).case_insensitive(true).build().ok()
        };
        Self {
            hints: words.iter().filter_map(hint).collect(),
            lower_case: words.iter().map(|word| word.to_lowercase()).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lower_case.is_empty()
    }

    /// Quick, and never wrongly false.
    pub fn could_be_in(&self, json: &[u8]) -> bool {
        self.hints.iter().all(|hint| hint.is_match(json))
    }

    pub fn are_in(&self, text: impl Fn() -> String) -> bool {
        self.is_empty() || {
            let text = text().to_lowercase();
            self.lower_case.iter().all(|word| text.contains(word))
        }
    }
}
