//! Runs a playbook's probes on a target with no session, to learn whether there is anything to say.

use super::Workers;
use crate::{
    alert::{Alert, Target},
    catalog::{Finding, Rule},
    session::{Exit, Lane},
};

impl Workers {
    /// The finding that a message would lead with. The error says why the target's health is not known.
    pub async fn check_health(&self, rule: &Rule, alert: &Alert, target: &Target) -> Result<Option<Finding>, String> {
        let _turn = self.pools.readers.take(&Lane { critical: false, rule: rule.name.clone() }).await;
        let playbook = self.catalog.playbook_of(rule).ok_or("its rule has no playbook")?;
        let (runs, assessment) = self.loaded.tools.examine(playbook, alert, &self.catalog.site(target)?).await;
        if let Some(finding) = assessment.leading() {
            return Ok(Some(finding.clone()));
        }
        // Missing data is no sign of health.
        let unfinished = runs.iter().find(|run| !matches!(run.ran.exit, Exit::Status(_)));
        unfinished
            .map(|run| format!("the probe {}: {}", run.name, run.ran.exit))
            .or(assessment.faults.into_iter().next())
            .map_or(Ok(None), Err)
    }
}
