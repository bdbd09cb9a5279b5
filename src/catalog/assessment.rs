//! What a playbook makes of its probes' output.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::output;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    pub findings: Vec<Finding>,
    pub remedies: IndexMap<String, Plan>,
    pub prompt: String,
    /// The parts of the playbook that could not be used, and why.
    pub faults: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Its place in the playbook.
    pub index: usize,
    pub say: String,
    pub quote: Option<String>,
    pub next: Option<String>,
    pub remedy: Option<String>,
    pub sure: bool,
}

impl Finding {
    /// What it says and quotes, without what differs each time.
    pub fn shape(&self) -> String {
        let quote = self.quote.as_ref().map(|quote| format!(" > {}", output::shape(quote, &[])));
        output::shape(&self.say, &[]) + &quote.unwrap_or_default()
    }
}

impl Assessment {
    /// The first finding that has a usable remedy.
    pub fn choice(&self) -> Option<(&Finding, &str, &Plan)> {
        self.findings.iter().find_map(|finding| {
            let (name, plan) = self.remedies.get_key_value(finding.remedy.as_ref()?)?;
            Some((finding, name.as_str(), plan))
        })
    }

    /// Drops a remedy, and says why if a finding wanted it.
    pub fn rule_out(&mut self, name: &str, why: &str) {
        self.remedies.shift_remove(name);
        if self.findings.iter().any(|finding| finding.remedy.as_deref() == Some(name)) {
            self.faults.push(format!("the remedy `{name}` cannot be used: {why}"));
        }
    }

    /// The finding that the message leads with.
    pub fn leading(&self) -> Option<&Finding> {
        self.choice().map(|(finding, ..)| finding).or(self.findings.first())
    }
}
