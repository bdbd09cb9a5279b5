//! Narrows any number of rules to the few that could match an alert.
//!
//! Each rule is filed under the rarest thing that it requires of one label.

use std::collections::HashMap;

use regex::{RegexSet, RegexSetBuilder};

use super::Rule;
use crate::alert::{Labels, Matcher, Requirement};

const REGEX_BYTES: usize = 256 << 20;

/// Of rules, by their place in the list.
#[derive(Default)]
pub struct Index {
    by_value: HashMap<String, HashMap<String, Vec<usize>>>,
    by_pattern: Vec<(String, RegexSet, Vec<usize>)>,
    unfiled: Vec<usize>,
}

impl Index {
    pub fn of(rules: &[Rule]) -> Self {
        let mut uses = HashMap::<_, usize>::new();
        for matcher in rules.iter().flat_map(|rule| &rule.matchers) {
            *uses.entry(matcher.to_string()).or_default() += 1;
        }
        let (mut index, mut patterns) = (Self::default(), HashMap::<_, (Vec<_>, Vec<_>)>::new());
        for (place, rule) in rules.iter().enumerate() {
            let cost = |matcher: &&Matcher| (uses.get(&matcher.to_string()), matcher.values().is_none());
            let rarest = rule.matchers.iter().filter(|matcher| matcher.requirement().is_some()).min_by_key(cost);
            match rarest.and_then(|matcher| Some((matcher.name(), matcher.requirement()?))) {
                Some((name, Requirement::OneOf(values))) => {
                    let filed = index.by_value.entry(name.into()).or_default();
                    values.iter().for_each(|value| filed.entry(value.clone()).or_default().push(place));
                }
                Some((name, Requirement::Matches(regex))) => {
                    patterns.entry(name).or_default().extend([(regex.as_str(), place)])
                }
                None => index.unfiled.push(place),
            }
        }
        for (name, (patterns, places)) in patterns {
            match RegexSetBuilder::new(patterns).size_limit(REGEX_BYTES).dfa_size_limit(REGEX_BYTES / 8).build() {
                Ok(set) => index.by_pattern.push((name.into(), set, places)),
                Err(_) => index.unfiled.extend(places),
            }
        }
        index
    }

    /// In order. Every rule that matches is among them.
    pub fn candidates(&self, labels: &Labels) -> Vec<usize> {
        let mut places = self.unfiled.clone();
        // Neither kind of requirement is met by a missing label.
        places.extend(labels.iter().filter_map(|(name, value)| self.by_value.get(name)?.get(value)).flatten());
        for (name, set, filed) in &self.by_pattern {
            let hits = labels.get(name).map(|value| set.matches(value)).filter(|hits| hits.matched_any());
            places.extend(hits.into_iter().flatten().map(|hit| filed[hit]));
        }
        places.sort_unstable();
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::rule::lint::why_never;

    #[test]
    fn neither_the_index_nor_the_warning_loses_a_match() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut pick = |choices: &[&'static str]| *random.choice(choices).unwrap();
        for _ in 0..200 {
            let mut matcher = || {
                let (name, operator) = (pick(&["a", "b"]), pick(&["=", "!=", "=~", "!~"]));
                format!("{name}{operator}\"{}\"", pick(&["", "x", "y", "x|y", "x|", "x.*", ".*", ".+"]))
            };
            let rules: Vec<_> = (0..6).map(|_| Rule::matching(&format!("{},{}", matcher(), matcher()))).collect();
            let index = Index::of(&rules);
            for (a, b) in ["", "x", "y", "xz"].into_iter().flat_map(|a| ["", "x", "y", "z"].map(|b| (a, b))) {
                let mut labels = crate::alert::labels(&[("a", a), ("b", b)]);
                labels.retain(|_, value| !value.is_empty());
                let first = rules.iter().position(|rule| rule.matches(&labels));
                assert_eq!(index.candidates(&labels).into_iter().find(|place| rules[*place].matches(&labels)), first);
                assert_eq!(first.and_then(|first| why_never(&rules[first], &rules[..first])), None, "{labels:?}");
            }
        }
    }
}
