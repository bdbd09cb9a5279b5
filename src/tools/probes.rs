//! Runs a playbook's probes side by side, and has the playbook assess them.

use futures_util::future::join_all;

use super::{Job, Purpose, Ran, Tools, Watch, words_of_sudo};
use crate::{
    alert::Alert,
    catalog::{Assessment, Examination, Hindrance, Operation, Playbook, ProbeOutput, Site},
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
        let (mut runs, mut examination) = (Vec::new(), Examination::new(playbook, alert, site));
        for wave in examination.waves() {
            let steps: Vec<_> = (wave.into_iter())
                .filter_map(|name| {
                    Some((name, examination.probe(name).transpose()?, examination.probe_without_sudo(name)))
                })
                .collect();
            for run in join_all(steps.into_iter().map(|(name, step, plain)| self.probe(site, name, step, plain))).await
            {
                if let Ran { exit: Exit::Status(status), output: Output { stdout, stderr }, .. } = &run.ran {
                    examination.record(
                        &run.name,
                        ProbeOutput { stdout: stdout.clone(), stderr: stderr.clone(), status: *status },
                    );
                }
                runs.push(run);
            }
        }
        (runs, examination.assess())
    }

    /// `plain` runs instead if sudo refuses, since most reads tell something without it.
    async fn probe(
        &self,
        site: &Site<'_>,
        name: &str,
        step: Result<Operation, Hindrance>,
        plain: Option<Operation>,
    ) -> ProbeRun {
        let run = async |operation: &Operation| {
            let job = Job {
                operation,
                purpose: Purpose::Read,
                timeout: site.config.limits.read_timeout,
                watch: Watch::Before,
            };
            ProbeRun { name: name.into(), ran: self.run(site, &job).await, command: operation.to_string() }
        };
        let first = match step {
            Ok(operation) => run(&operation).await,
            Err(why) => return ProbeRun::not_run(name, Exit::Refused(why.to_string())),
        };
        match plain.filter(|_| words_of_sudo(&first.ran.output).is_some()) {
            Some(plain) => run(&plain).await,
            None => first,
        }
    }
}
