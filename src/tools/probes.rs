//! Runs a playbook's probes side by side, and has the playbook assess them.

use futures_util::future::join_all;

use super::{Job, Purpose, Ran, Tools, Watch};
use crate::{
    alert::Alert,
    catalog::{Assessment, Playbook, ProbeOutput, ProbeOutputs, Site},
    session::Exit,
    store::Output,
};

pub struct ProbeRun {
    pub name: String,
    pub command: String,
    pub ran: Ran,
}

impl ProbeRun {
    pub fn not_run(name: &str, exit: Exit) -> Self {
        Self { name: name.into(), command: name.into(), ran: Ran::not_at_all(exit) }
    }
}

impl Tools {
    /// With its remedies ready to propose; or with no findings, if the target is out of reach.
    pub async fn diagnose(&self, playbook: &Playbook, alert: &Alert, site: &Site<'_>) -> (Vec<ProbeRun>, Assessment) {
        let (runs, mut assessment) = self.examine(playbook, alert, site).await;
        if !runs.is_empty() && runs.iter().all(|run| matches!(run.ran.exit, Exit::Unreachable(_))) {
            return (runs, Assessment::default());
        }
        let prepared = join_all(assessment.remedies.values().map(|draft| self.prepare(site, draft))).await;
        for (name, prepared) in std::mem::take(&mut assessment.remedies).into_keys().zip(prepared) {
            match prepared {
                Ok(plan) => drop(assessment.remedies.insert(name, plan)),
                Err(why) => assessment.rule_out(&name, &why),
            }
        }
        (runs, assessment)
    }

    pub async fn examine(&self, playbook: &Playbook, alert: &Alert, site: &Site<'_>) -> (Vec<ProbeRun>, Assessment) {
        let (mut runs, mut outputs, timeout) = (Vec::new(), ProbeOutputs::new(), site.config.limits.read_timeout);
        for wave in playbook.waves() {
            let run = async |name: &str| match playbook.probe(name, alert, site, &outputs).transpose()? {
                Ok(command) => Some(ProbeRun {
                    name: name.into(),
                    ran: self
                        .run(site, &Job { operation: &command, purpose: Purpose::Read, timeout, watch: Watch::Before })
                        .await,
                    command: command.to_string(),
                }),
                Err(why) => Some(ProbeRun::not_run(name, Exit::Refused(why))),
            };
            for run in join_all(wave.iter().map(|name| run(name))).await.into_iter().flatten() {
                if let Ran { exit: Exit::Status(status), output: Output { stdout, stderr }, .. } = &run.ran {
                    outputs.insert(
                        run.name.clone(),
                        ProbeOutput { stdout: stdout.clone(), stderr: stderr.clone(), status: *status },
                    );
                }
                runs.push(run);
            }
        }
        (runs, playbook.assess(alert, site, &outputs))
    }
}
