//! Just before a change runs: does all that it was approved on still hold?

use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;

use super::{RETRY, Workers};
use crate::{
    alert::Reason,
    catalog::{Autonomy, Plan, Site},
    intake::Request,
    session::{Case, Change, Effect, Ending, Event, Exit, Gate, Reading, Session},
    silences::Inquiry,
    store::{Result, pauses, people},
    tools::Purpose,
};

const ROUTING_PATIENCE: Duration = Duration::from_secs(30);

pub(super) enum Clearance<'a> {
    Go {
        site: Site<'a>,
        check_passed_before: bool,
    },
    /// The event says why not.
    Stop(Box<Event>),
    /// What was checked may no longer hold. The change is still due, and is cleared afresh.
    Stale,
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
        if let Some(ending) = self.revoked_approval(change).await? {
            return end(ending);
        }
        let mut check_passed_before = false;
        if let Some(verify) = &plan.verify {
            check_passed_before = self.execute(&site, verify, Purpose::Read).await.exit == Exit::Status(0);
        }
        let mut inquiry = Inquiry::new(&self.loaded, &*self.store);
        if let Some(Reason { words, until, .. }) =
            all_muted(session, change, &mut inquiry).await?.or_else(|| self.in_maintenance(session, change))
        {
            if let Some(at) = until {
                let alerts = session.cases_of(change).map(|case| case.opening.alert.fingerprint.clone()).collect();
                self.inbox.request(Request::LookAgain { alerts, at }).await?;
            }
            return end(Ending::CalledOff { reason: words });
        }
        if change.proposal.gate == Gate::Auto
            && let Some(reason) = match inquiry.failure {
                None => self.claim_autonomy(session, change).await?,
                failure => failure,
            }
        {
            return stop(Event::AutonomyWithdrawn { change: number, reason });
        }
        // A resolution may have been acknowledged, and not yet have reached the session.
        if !self.inbox.routed_within(ROUTING_PATIENCE).await || self.is_outdated() {
            return Ok(Clearance::Stale);
        }
        if let Some(pause) = pauses::stopping(&*self.store, session, change).await? {
            return stop(Event::ChangeHeld { change: number, reason: pause.to_string() });
        }
        Ok(Clearance::Go { site, check_passed_before })
    }

    /// The target, if today's inventory and policy still permit the change there.
    pub(super) fn permitted_site<'a>(&'a self, session: &'a Session, change: &Change) -> Result<Site<'a>, String> {
        self.catalog.site(&session.target).and_then(|site| site.permits(&change.proposal.plan).map(|_| site))
    }

    /// Whoever has been removed since it was proposed may have had their token stolen.
    async fn revoked_approval(&self, change: &Change) -> Result<Option<Ending>> {
        for name in &change.approvals {
            if people::was_removed_since(&*self.store, name, change.proposed_at).await? {
                return Ok(Some(Ending::CalledOff { reason: format!("{name} may no longer approve this change") }));
            }
        }
        Ok(None)
    }

    async fn what_has_changed(&self, session: &Session, change: &Change, site: &Site<'_>) -> Option<Ending> {
        let called_off = |reason: String| Some(Ending::CalledOff { reason });
        if let Some(reason) = self.against_todays_rule(session, change) {
            return called_off(reason);
        }
        // Alertmanager can take minutes to report a resolution.
        if self.read_prometheus(session, change).await == Some(Reading::Cleared) {
            return called_off("the alert's expression has already cleared in Prometheus".into());
        }
        match self.loaded.tools.rehearse(site, &change.proposal.plan.command).await {
            Ok(()) => {}
            Err(Exit::Refused(reason)) => return called_off(reason),
            Err(Exit::Unreachable(reason)) => return Some(Ending::NotRun { reason }),
            Err(exit) => return Some(Ending::NotRun { reason: exit.to_string() }),
        }
        let (name, case) = change.proposal.remedy.as_ref().zip(session.cases.get(change.proposal.case))?;
        let (runs, fresh) = self.loaded.tools.examine(&case.opening.playbook, &case.opening.alert, site).await;
        let on_a_host = site.target.host().is_some();
        // In a cluster, one probe may be forbidden while the rest run, and the rehearsal has just got through.
        if let Some(advice) = runs
            .iter()
            .find_map(|run| if let Exit::Unreachable(advice) = &run.ran.exit { Some(advice) } else { None })
            .filter(|_| on_a_host)
        {
            return Some(Ending::NotRun { reason: advice.clone() });
        }
        let before = case.assessment.as_ref()?.leading().map(|finding| finding.index);
        // In a cluster the approved plan is a prepared one, which the rehearsal has compared field by field.
        let is_the_same = |draft: &Plan| !on_a_host || *draft == change.proposal.plan;
        match fresh.leading() {
            Some(now) if Some(now.index) != before => {
                called_off(format!("the probes now give another finding: {}", now.say.trim_end_matches('.')))
            }
            None if before.is_some() => called_off("the probes no longer give the finding that it was for".into()),
            _ if !fresh.remedies.get(name).is_some_and(is_the_same) => {
                called_off("the remedy would now be a different command".into())
            }
            _ => None,
        }
    }

    /// A window is when people do their own work, so it holds back no task.
    fn in_maintenance(&self, session: &Session, change: &Change) -> Option<Reason> {
        Some(
            self.catalog
                .rule(&change.rule)
                .filter(|_| !session.is_for_a_task(change))?
                .window_at(Timestamp::now())?
                .reason(),
        )
    }

    /// A session keeps the settings that it opened with, but a rule that has been tightened since has the last word.
    fn against_todays_rule(&self, session: &Session, change: &Change) -> Option<String> {
        let config = &self.catalog.config;
        let today = match session.asked_by().is_some() || session.is_continued() {
            true => Some(config.defaults.settings(config)),
            false => {
                self.catalog.rule(&change.rule).filter(|rule| rule.playbook.is_some()).map(|rule| rule.settings.clone())
            }
        };
        let Some(settings) = today.filter(|settings| settings.autonomy != Autonomy::Observe) else {
            return Some(format!("the rule {} no longer makes changes", change.rule));
        };
        let approvers = config.approvers_on(&session.target, settings.approvers.as_deref());
        let lapsed = change.approvals.iter().find(|name| !approvers.contains(&name.as_str()));
        let too_few = change.proposal.gate == Gate::Approval && change.approvals.len() < settings.quorum.into();
        lapsed
            .map(|name| format!("{name} may no longer approve"))
            .or(too_few.then(|| format!("the rule {} now needs more approvals", change.rule)))
    }

    /// Of the change's own alert; but that is not enough while another that it is for has not cleared.
    pub(super) async fn read_prometheus(&self, session: &Session, change: &Change) -> Option<Reading> {
        let prometheus = self.loaded.tools.prometheus.as_ref().filter(|_| !session.is_for_a_task(change))?;
        let read = async |case: &Case| prometheus.read(&case.opening.alert, case.opening.fault.is_some()).await;
        let readings = join_all(session.cases_of(change).map(read)).await;
        let all_clear =
            readings.iter().all(|reading| matches!(reading, Reading::Cleared | Reading::NoSuchRule | Reading::Gone));
        Some(match readings.into_iter().next()? {
            Reading::Unknown(why) => Reading::Unknown(self.catalog.redactor.redact(&why).into()),
            Reading::Cleared | Reading::NoSuchRule | Reading::Gone if !all_clear => {
                Reading::Unknown("another alert that it was for has not cleared in Prometheus".into())
            }
            own => own,
        })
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

/// Why, if every firing alert that the change is for is muted. A critical alert often inhibits its own warning.
async fn all_muted(session: &Session, change: &Change, inquiry: &mut Inquiry<'_>) -> Result<Option<Reason>> {
    let mut first = None;
    for case in session.cases_of(change).filter(|case| !case.resolved && !case.is_a_task()).collect::<Vec<_>>() {
        let Some(reason) = inquiry.muted(&case.opening.alert).await? else { return Ok(None) };
        first.get_or_insert(reason);
    }
    Ok(first)
}
