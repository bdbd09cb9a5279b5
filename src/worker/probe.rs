//! Runs a playbook's probes side by side, and has the playbook assess them.

use futures_util::future::join_all;

use super::Workers;
use crate::{
    alert::Alert,
    catalog::{Assessment, Playbook, ProbeOutput, ProbeOutputs, Site},
    session::{Effect, Event, Exit, Probe, Session},
    store::{Output, Result},
    tools::{Purpose, Ran},
};

pub(super) struct ProbeRun {
    pub name: String,
    command: String,
    pub ran: Ran,
}

impl ProbeRun {
    fn not_run(name: &str, exit: Exit) -> Self {
        Self { name: name.into(), command: name.into(), ran: Ran::not_at_all(exit) }
    }
}

impl Workers {
    pub(super) async fn probe(&self, session: &Session, case: usize) -> Result<()> {
        let Some(opening) = session.cases.get(case).map(|case| &case.opening) else { return Ok(()) };
        let (runs, assessment) = match self.catalog.site(&session.target) {
            Ok(site) => {
                let (runs, assessment) = self.examine(&opening.playbook, &opening.alert, &site).await;
                let is_out_of_reach =
                    !runs.is_empty() && runs.iter().all(|run| matches!(run.ran.exit, Exit::Unreachable(_)));
                (
                    runs,
                    if is_out_of_reach {
                        Assessment::default()
                    } else {
                        self.prepare_remedies(assessment, &site).await
                    },
                )
            }
            Err(why) => (vec![ProbeRun::not_run("inventory", Exit::Unreachable(why))], Assessment::default()),
        };
        let probes = runs.iter().map(|run| async {
            Probe { name: run.name.clone(), step: self.step(session, &run.command, &run.ran).await }
        });
        self.record(session, Effect::Probe { case }, Event::Probed { case, probes: join_all(probes).await, assessment })
            .await
            .map(drop)
    }

    async fn prepare_remedies(&self, mut assessment: Assessment, site: &Site<'_>) -> Assessment {
        let prepared = join_all(assessment.remedies.values().map(|draft| self.loaded.tools.prepare(site, draft))).await;
        for (name, prepared) in std::mem::take(&mut assessment.remedies).into_keys().zip(prepared) {
            match prepared {
                Ok(plan) => drop(assessment.remedies.insert(name, plan)),
                Err(why) => assessment.rule_out(&name, &why),
            }
        }
        assessment
    }

    pub(super) async fn examine(
        &self,
        playbook: &Playbook,
        alert: &Alert,
        site: &Site<'_>,
    ) -> (Vec<ProbeRun>, Assessment) {
        let (mut runs, mut outputs) = (Vec::new(), ProbeOutputs::new());
        for wave in playbook.waves() {
            let run = async |name: &str| match playbook.probe(name, alert, site, &outputs).transpose()? {
                Ok(command) => Some(ProbeRun {
                    name: name.into(),
                    ran: self.execute(site, &command, Purpose::Read).await,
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
