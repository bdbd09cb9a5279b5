//! Whether an incident is one that has been seen: the same alert, the same findings, and the same signs.

use serde::{Deserialize, Serialize};

use crate::{
    catalog::Finding,
    output::numbers_in,
    session::{Case, Exit, Fix, Recipe, Sign, Step},
    text,
};

/// Digests, to be compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Situation {
    pub(super) alert: String,
    /// `None` when the playbook found nothing.
    findings: Option<String>,
}

impl Situation {
    pub fn of(case: &Case) -> Self {
        let opening = &case.opening;
        let labels = opening.alert.labels.iter().filter(|(name, _)| *name != "severity");
        let alert = opening.fault.clone().unwrap_or_else(|| serde_json::json!(Vec::from_iter(labels)).to_string());
        let findings: Vec<_> =
            case.assessment.iter().flat_map(|assessment| &assessment.findings).map(Finding::shape).collect();
        Self {
            alert: text::digest(&alert),
            findings: (!findings.is_empty()).then(|| text::digest(&findings.join("\n"))),
        }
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

impl Sign {
    pub fn is_shown_by(&self, step: &Step) -> bool {
        matches!(step.exit, Exit::Status(status) if self.printout.is_shown_by(&step.excerpt, status))
    }
}

impl Recipe {
    /// With no finding and no sign, every cause of the alert would look alike.
    pub fn can_tell(&self, situation: &Situation) -> bool {
        situation.has_findings() || self.signs.iter().any(|sign| sign.printout.says_something())
    }

    /// Two fixes are one whatever their check and undo.
    pub fn fix_key(&self) -> String {
        let key = |fix: &Fix| match fix {
            Fix::Remedy(name) => format!("{name}\n"),
            Fix::Own(own) => {
                let arguments = own.arguments.iter().filter(|(name, _)| !["verify", "undo"].contains(&name.as_str()));
                format!("{} {}\n", own.tool, serde_json::json!(Vec::from_iter(arguments)))
            }
        };
        self.fixes.iter().map(key).collect()
    }
}
