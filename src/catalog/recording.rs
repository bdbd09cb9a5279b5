//! Turns what probes really printed into a playbook's tests.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    Catalog, Playbook, ProbeOutput, playbook_check, playbook_test, playbook_test::PlaybookTest, yaml::Document,
};
use crate::{
    alert::{Alert, Target},
    output,
};

pub struct Recording {
    pub alert: Alert,
    pub target: Target,
    pub probes: IndexMap<String, ProbeOutput>,
}

impl Catalog {
    /// The playbook, with a test for each recording. On each, it must propose `remedy` and its last finding is
    /// held to those commands.
    pub fn with_tests(&self, mut written: Value, recordings: &[Recording], remedy: &str) -> Result<Value, String> {
        let playbook: Playbook = serde_json::from_value(written.clone()).map_err(|error| error.to_string())?;
        let test = |Recording { alert, target, probes }: &Recording| {
            let printed = |(name, output): (&String, &ProbeOutput)| {
                (
                    name.clone(),
                    if output.status == 0 && output.stderr.is_empty() { json!(output.stdout) } else { json!(output) },
                )
            };
            let (labels, annotations, probes) =
                (&alert.labels, &alert.annotations, probes.iter().map(printed).collect::<Value>());
            let mut test = json!({"labels": labels, "annotations": annotations, "target": target, "probes": probes, "findings": [], "remedy": remedy});
            let draft: PlaybookTest = serde_json::from_value(test.clone()).map_err(|error| error.to_string())?;
            let assessment = draft.assess(&playbook, &self.policy, &self.redactor).map_err(|(_, why, _)| why)?;
            if let Some(fault) = assessment.faults.first() {
                return Err(fault.clone());
            }
            let (_, _, plan) =
                assessment.choice().ok_or("a playbook could not tell its cause from the recorded evidence")?;
            test["findings"] = assessment.findings.iter().map(|finding| finding.say.as_str()).collect();
            test["runs"] = plan.command.to_string().into();
            Ok(test)
        };
        let tests = recordings.iter().map(test).collect::<Result<Vec<_>, String>>()?;
        let pattern = output::command_pattern(tests.iter().filter_map(|test| test["runs"].as_str()));
        let last = written["findings"].as_array_mut().and_then(|findings| findings.last_mut());
        let (last, pattern) = last.zip(pattern).ok_or("its runs had different commands")?;
        last["like"]["runs"] = pattern.into();
        written["tests"] = tests.into();
        Ok(written)
    }

    /// As `stanch check` would.
    pub fn vet_playbook(&self, yaml: &str) -> Result<(), String> {
        let mut document = Document::parse("its playbook".into(), yaml).map_err(|problem| problem.message)?;
        if let Some(mut playbook) = document.read::<Playbook>() {
            playbook_check::check(&playbook, &self.policy, &self.redactor, &mut document);
            playbook_test::run_all(&mut playbook, &self.policy, &self.redactor, &mut document);
        }
        document.problems.into_iter().next().map_or(Ok(()), |problem| Err(problem.message))
    }
}
