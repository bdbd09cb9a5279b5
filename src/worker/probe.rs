//! Records what a playbook finds for one alert.

use futures_util::future::join_all;

use super::Workers;
use crate::{
    catalog::Assessment,
    session::{Effect, Event, Exit, Probe, Session},
    store::Result,
    tools::ProbeRun,
};

impl Workers {
    pub(super) async fn probe(&self, session: &Session, case: usize) -> Result<()> {
        let Some(opening) = session.cases.get(case).map(|case| &case.opening) else { return Ok(()) };
        let (runs, assessment) = match self.catalog.site(&session.target) {
            Ok(site) => self.loaded.tools.diagnose(&opening.playbook, &opening.alert, &site).await,
            Err(why) => (vec![ProbeRun::not_run("inventory", Exit::Unreachable(why))], Assessment::default()),
        };
        let probes = runs.iter().map(|run| async {
            Probe { name: run.name.clone(), step: self.step(session, &run.command, &run.ran).await }
        });
        self.record(session, Effect::Probe { case }, Event::Probed { case, probes: join_all(probes).await, assessment })
            .await
            .map(drop)
    }
}
