//! Just before a change runs: does all that it was approved on still hold?

use super::{RETRY, Workers};
use crate::{
    catalog::Site,
    session::{Change, Effect, Ending, Event, Exit, Gate, Reading, Session},
    store::{self, Log, Result, pauses},
    tools::Purpose,
};

pub(super) enum Clearance<'a> {
    Go {
        site: Site<'a>,
        check_passed_before: bool,
    },
    /// The event says why not.
    Stop(Box<Event>),
}

impl Workers {
    pub(super) async fn clear<'a>(&'a self, session: &'a Session, change: &Change) -> Result<Clearance<'a>> {
        let (number, plan) = (change.number, &change.proposal.plan);
        let stop = |event| Ok(Clearance::Stop(Box::new(event)));
        let end = |ending| stop(Event::ChangeEnded { change: number, ending });
        let site = match self.permitted_site(session, change) {
            Ok(site) => site,
            Err(reason) => return end(Ending::CalledOff { reason }),
        };
        if let Some(pause) = pauses::stopping(&*self.store, session, change).await? {
            return stop(Event::ChangeHeld { change: number, reason: pause.to_string() });
        }
        if let Some(reason) = self.claim_target(session, change).await? {
            return stop(Event::ChangeHeld { change: number, reason });
        }
        if let Some(ending) = self.what_has_changed(session, change, &site).await {
            return end(ending);
        }
        let mut check_passed_before = false;
        if let Some(verify) = &plan.verify {
            check_passed_before = self.execute(&site, verify, Purpose::Read).await.exit == Exit::Status(0);
        }
        if change.proposal.gate == Gate::Auto
            && let Some(reason) = self.claim_autonomy(session, change).await?
        {
            return stop(Event::AutonomyWithdrawn { change: number, reason });
        }
        // A resolution may have been acknowledged, and not yet have reached the session.
        store::caught_up(&*self.store, Log::Inbox, &self.routed).await;
        Ok(Clearance::Go { site, check_passed_before })
    }

    /// The target, if today's inventory and policy still permit the change there.
    pub(super) fn permitted_site<'a>(&'a self, session: &'a Session, change: &Change) -> Result<Site<'a>, String> {
        self.catalog.site(&session.target).and_then(|site| site.permits(&change.proposal.plan).map(|()| site))
    }

    async fn what_has_changed(&self, session: &Session, change: &Change, site: &Site<'_>) -> Option<Ending> {
        let called_off = |reason: String| Some(Ending::CalledOff { reason });
        let approvers = session.approvers(&self.catalog.config);
        if let Some(name) = change.approvals.iter().find(|name| !approvers.contains(&name.as_str())) {
            return called_off(format!("{name} may no longer approve"));
        }
        // Alertmanager can take minutes to report a resolution.
        if self.read_prometheus(session, change).await == Some(Reading::Cleared) {
            return called_off("the alert's expression has already cleared in Prometheus".into());
        }
        let (name, case) = change.proposal.remedy.as_ref().zip(session.cases.get(change.proposal.case))?;
        let (runs, fresh) = self.examine(&case.opening, site).await;
        if let Some(advice) =
            runs.iter().find_map(|run| if let Exit::Unreachable(advice) = &run.ran.exit { Some(advice) } else { None })
        {
            return Some(Ending::NotRun { reason: advice.clone() });
        }
        let before = case.assessment.as_ref()?.leading().map(|finding| finding.index);
        match fresh.leading() {
            Some(now) if Some(now.index) != before => {
                called_off(format!("the probes now give another finding: {}", now.say.trim_end_matches('.')))
            }
            None if before.is_some() => called_off("the probes no longer give the finding that it was for".into()),
            _ if fresh.remedies.get(name) != Some(&change.proposal.plan) => {
                called_off("the remedy would now be a different command".into())
            }
            _ => None,
        }
    }

    /// Of the first alert that the change is for.
    pub(super) async fn read_prometheus(&self, session: &Session, change: &Change) -> Option<Reading> {
        let alert = &session.cases_of(change).next()?.opening.alert;
        let mut reading = self.prometheus.as_ref()?.read(alert).await;
        if let Reading::Unknown(why) = &mut reading {
            self.catalog.redactor.redact_in_place(why);
        }
        Some(reading)
    }

    /// Looks once, after a pause, whether a held change may try again.
    pub(super) async fn release(&self, session: &Session, number: u32) -> Result<()> {
        tokio::time::sleep(RETRY).await;
        let Some(change) = session.change(number) else { return Ok(()) };
        if pauses::stopping(&*self.store, session, change).await?.is_none()
            && self.target_holder(session, change).await?.0.is_none()
        {
            self.record(session, Effect::Release { change: number }, Event::ChangeReleased { change: number }).await?;
        }
        Ok(())
    }
}
