//! Whether an incident is one that has been seen: the same alert, the same findings, and the same signs.

use serde::{Deserialize, Serialize};

use super::shape::{numbers_in, shape};
use crate::{
    output,
    session::{Case, Exit, Fix, Recipe, Sign, SignSource, Step},
    text,
};

/// So many last lines stand for output in which nothing was quoted, and nothing is alarming.
const LAST_LINES: usize = 10;
/// Output of no more lines than this counts whole.
const FEW_LINES: usize = 5;

/// Digests, to be compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Situation {
    alert: String,
    /// `None` when the playbook found nothing.
    findings: Option<String>,
}

impl Situation {
    pub fn of(case: &Case) -> Self {
        let opening = &case.opening;
        let labels = opening.alert.labels.iter().filter(|(name, _)| *name != "severity");
        let alert = opening.fault.clone().unwrap_or_else(|| serde_json::json!(Vec::from_iter(labels)).to_string());
        let findings = case.assessment.iter().flat_map(|assessment| &assessment.findings).map(|finding| {
            let quote = shape(finding.quote.as_deref().unwrap_or_default(), &[]);
            format!("{} {quote}\n", shape(&finding.say, &[]))
        });
        let findings = Some(findings.collect::<String>()).filter(|findings| !findings.is_empty());
        Self { alert: text::digest(&alert), findings: findings.as_deref().map(text::digest) }
    }

    pub fn has_findings(&self) -> bool {
        self.findings.is_some()
    }

    pub(super) fn key(&self) -> String {
        format!("{} {}", self.alert, self.findings.as_deref().unwrap_or_default())
    }
}

/// A command that names a process by its id is right only while that id is the culprit's.
pub(super) fn numbers_of(fixes: &[Fix]) -> Vec<String> {
    let own = fixes
        .iter()
        .filter_map(|fix| if let Fix::Own(own) = fix { own.arguments.get("command")?.as_str() } else { None });
    own.flat_map(numbers_in).collect()
}

fn last_alarm(step: &Step, numbers: &[String]) -> Option<String> {
    output::last_alarm(&step.excerpt).map(|line| shape(line, numbers))
}

impl Sign {
    /// `None` for a step that did not run to its end.
    pub(super) fn of(source: SignSource, step: &Step, quotes: &[&str], numbers: &[String]) -> Option<Self> {
        let Exit::Status(status) = step.exit else { return None };
        let lines: Vec<_> =
            step.excerpt.lines().map(text::one_line).filter(|line| !line.is_empty() && !text::is_a_gap(line)).collect();
        let last_alarm = last_alarm(step, numbers);
        let is_quoted = |line: &str| quotes.iter().flat_map(|quote| quote.split(" … ")).any(|part| line.contains(part));
        let is_telling = |(place, line): &(usize, &String)| match quotes {
            _ if numbers_in(line).iter().any(|number| numbers.contains(number)) => true,
            [] => lines.len() <= FEW_LINES || (last_alarm.is_none() && place + LAST_LINES >= lines.len()),
            _ => is_quoted(line),
        };
        let shapes: indexmap::IndexSet<_> =
            lines.iter().enumerate().rev().filter(is_telling).map(|(_, line)| shape(line, numbers)).collect();
        Some(Self { source, status, lines: shapes.into_iter().take(LAST_LINES).collect(), last_alarm })
    }
}

impl Recipe {
    /// With no finding and no sign, every cause of the alert would look alike.
    pub fn can_tell(&self, situation: &Situation) -> bool {
        situation.has_findings() || self.signs.iter().any(|sign| !sign.lines.is_empty() || sign.last_alarm.is_some())
    }

    pub fn shows_again(&self, sign: &Sign, step: &Step) -> bool {
        let numbers = numbers_of(&self.fixes);
        let fresh: Vec<_> = step.excerpt.lines().map(|line| shape(line, &numbers)).collect();
        step.exit == Exit::Status(sign.status)
            && sign.lines.iter().all(|line| fresh.contains(line))
            && last_alarm(step, &numbers) == sign.last_alarm
    }
}
