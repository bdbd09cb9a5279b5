//! Finds rules that can never take an alert. It reports only what it can prove.

use super::{Known, Rule};
use crate::alert::{Alert, Matcher};

/// The cause, and its fix.
pub fn why_never<'a>(rule: &Rule, earlier: impl IntoIterator<Item = &'a Rule>) -> Option<(String, &'static str)> {
    if let Some(matcher) = rule.matchers.iter().find(|matcher| contradicts(rule, matcher)) {
        let cause = format!("no value of `{}` meets all its matchers", matcher.name());
        return Some((cause, "all matchers must hold; for either of two values, write name=~\"one|other\""));
    }
    let covers = |earlier: &&Rule| earlier.matchers.iter().all(|wanted| ensures(rule, wanted));
    let earlier = earlier.into_iter().find(covers)?;
    Some((
        format!("the earlier rule `{}` takes every alert that it would", earlier.name),
        "move this rule up, or narrow that one",
    ))
}

/// For a rule with a playbook: why none of its alerts can get a session, and the fix.
pub fn why_no_session(rule: &Rule, known: &Known) -> Option<(String, &'static str)> {
    rule.playbook.as_ref()?;
    let is_monitorings =
        |name: &String| Alert::firing([("alertname".into(), name.clone())].into()).is_about_monitoring().is_some();
    if values(rule, "alertname").is_some_and(|mut names| names.all(is_monitorings)) {
        return Some(("its alerts are about the monitoring itself".into(), "remove it"));
    }
    let target = rule.target.as_ref()?.fixed().filter(|target| target.host().is_some())?;
    known.inventory.place(known.config, &target).err().map(|why| (why, "add it there, or correct `target`"))
}

fn about<'a>(rule: &'a Rule, name: &'a str) -> impl Iterator<Item = &'a Matcher> {
    rule.matchers.iter().filter(move |matcher| matcher.name() == name)
}

/// The values of a label that the rule lets through, where they are few.
fn values<'a>(rule: &'a Rule, name: &'a str) -> Option<impl Iterator<Item = &'a String>> {
    let listed = about(rule, name).find_map(Matcher::values)?;
    Some(listed.iter().filter(move |value| about(rule, name).all(|matcher| matcher.accepts(value))))
}

fn contradicts(rule: &Rule, matcher: &Matcher) -> bool {
    values(rule, matcher.name()).is_some_and(|mut values| values.next().is_none())
        || about(rule, matcher.name()).any(|other| other.is_opposite_of(matcher))
}

/// Whether `wanted` holds for every alert that the rule matches.
fn ensures(rule: &Rule, wanted: &Matcher) -> bool {
    wanted.accepts_everything()
        || about(rule, wanted.name()).any(|own| own == wanted)
        || values(rule, wanted.name()).is_some_and(|mut values| values.all(|value| wanted.accepts(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contradictions_and_shadows_are_found() {
        for (earlier, own, cause) in [
            ("z=1", "a=x, a=y", Some("no value of `a`")),
            ("z=1", "a=x, a!~\"x.*\"", Some("no value of `a`")),
            ("z=1", "a=~\"x.+\", a!~\"x.+\"", Some("no value of `a`")),
            ("", "a=x", Some("earlier rule")),
            ("a=~\"x.*\", b=~\".*\"", "a=~\"x1|x2\", c=1", Some("earlier rule")),
            ("a=~\"x.*\"", "a=~\"x1|y\"", None),
            ("a=x, b=1", "a=x", None),
        ] {
            let found = why_never(&Rule::matching(own), &[Rule::matching(earlier)]).map(|(cause, _)| cause);
            assert_eq!(found.is_some(), cause.is_some(), "{own}");
            assert!(found.unwrap_or_default().contains(cause.unwrap_or_default()), "{own}");
        }
    }
}
