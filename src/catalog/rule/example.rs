//! A rule's own tests.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Rule;
use crate::alert::{Labels, Subject, Target};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Example {
    /// An alert that this rule, and no earlier one, must take.
    labels: Labels,
    /// The target that it must get.
    #[schemars(with = "Option<String>")]
    target: Option<Target>,
    /// `false` for labels that the rule must leave alone.
    matches: Option<bool>,
}

impl Example {
    /// The error is what went wrong, and its fix.
    pub fn run<'a>(
        &self,
        rule: &Rule,
        mut earlier: impl Iterator<Item = &'a Rule>,
    ) -> Result<(), (String, &'static str)> {
        let earlier = earlier.find(|earlier| earlier.matches(&self.labels));
        match (self.matches.unwrap_or(true), rule.first_miss(&self.labels), earlier) {
            (true, Some(miss), _) => Err((
                format!("the rule does not match these labels: {}", miss.explain(&self.labels)),
                "correct `match`, or the labels",
            )),
            (true, None, Some(earlier)) => Err((
                format!("the earlier rule `{}` takes this alert", earlier.name),
                "move this rule up, or narrow that one",
            )),
            (false, None, _) => Err(("the rule matches these labels, and should not".into(), "narrow `match`")),
            (true, None, None) | (false, Some(_), _) => self.check_target(rule),
        }
    }

    fn check_target(&self, rule: &Rule) -> Result<(), (String, &'static str)> {
        let Some(expected) = &self.target else { return Ok(()) };
        let found =
            rule.own_target(&self.labels).unwrap_or_else(|| Subject::of(&self.labels).target().map_err(Into::into));
        let target = found.as_ref().unwrap_or(&Target::None);
        if target == expected || *target == expected.without_cluster() {
            return Ok(());
        }
        let found = found.map_or_else(|why| format!("none: {why}"), |target| target.to_string());
        Err((format!("the target of these labels is {found}"), "correct `target`, or the labels"))
    }
}
