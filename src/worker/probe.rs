//! Runs a playbook's probes side by side, and has the playbook assess them.

use futures_util::future::join_all;

use super::Workers;
use crate::{
    catalog::{Assessment, ProbeOutput, ProbeOutputs, Site},
    session::{CaseOpening, Effect, Event, Exit, Probe, Session, Step},
    store::Result,
    tools::Purpose,
};

impl Workers {
    pub(super) async fn probe(&self, session: &Session, case: usize) -> Result<()> {
        let Some(opening) = session.cases.get(case).map(|case| &case.opening) else { return Ok(()) };
        let (probes, assessment) = match self.catalog.site(&session.target) {
            Ok(site) => self.examine(session, opening, &site).await,
            Err(why) => {
                let step = Step::without_result("", Exit::Unreachable(why));
                (vec![Probe { name: "inventory".into(), step }], Assessment::default())
            }
        };
        self.record(session, Effect::Probe { case }, Event::Probed { case, probes, assessment }).await.map(drop)
    }

    pub(super) async fn examine(
        &self,
        session: &Session,
        case: &CaseOpening,
        site: &Site<'_>,
    ) -> (Vec<Probe>, Assessment) {
        let (mut probes, mut outputs) = (Vec::new(), ProbeOutputs::new());
        for wave in case.playbook.waves() {
            let run = async |name: &str| match case.playbook.probe(name, &case.alert, site, &outputs) {
                Ok(None) => None,
                Err(why) => Some((Step::without_result(name, Exit::Refused(why)), None)),
                Ok(Some(command)) => {
                    let ran = self.execute(site, &command, Purpose::Read).await;
                    let step = self.step(session, &command, &ran).await;
                    let Exit::Status(status) = ran.exit else { return Some((step, None)) };
                    Some((step, Some(ProbeOutput { stdout: ran.output.stdout, stderr: ran.output.stderr, status })))
                }
            };
            let results = join_all(wave.iter().map(|name| run(name))).await;
            for (name, (step, output)) in
                wave.iter().zip(results).filter_map(|(name, result)| Some((name.to_string(), result?)))
            {
                outputs.extend(output.map(|output| (name.clone(), output)));
                probes.push(Probe { name, step });
            }
        }
        (probes, case.playbook.assess(&case.alert, site, &outputs))
    }
}
