//! Runs each rule's schedule. A finding goes into the inbox as an alert, and a clean run resolves it.

use std::{collections::HashSet, sync::Arc};

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use jiff::Timestamp;

use crate::{
    alert::{
        Alert, Status, Target,
        payload::{Entry, Payload},
    },
    catalog::{Lull, Rule, Schedule},
    intake::{Inbox, Source},
    loaded::InForce,
    metrics::METRICS,
    period,
    store::{Result, Store, alerts},
    text,
    worker::Workers,
};

/// So that another finding is another alert.
const FINDING_LABEL: &str = "finding";

pub struct Scheduler {
    pub workers: Workers,
    pub inbox: Inbox,
    pub store: Arc<dyn Store>,
}

impl Scheduler {
    /// A run is skipped if its time passed while stanch was down, or while the run before it went on.
    pub async fn run(self, mut in_force: InForce) {
        let (mut through, mut runs, mut running) = (Timestamp::now(), FuturesUnordered::new(), HashSet::new());
        loop {
            let catalog = in_force.catalog();
            let next_runs = catalog
                .rules
                .iter()
                .filter_map(|rule| Some((rule.schedule.as_ref()?.next_after(through)?, &rule.name)));
            let next_runs: Vec<_> = next_runs.collect();
            tokio::select! {
                () = period::sleep_until(next_runs.iter().map(|(at, _)| *at).min().unwrap_or(Timestamp::MAX)) => {}
                () = in_force.reloaded() => {}
                Some(rule) = runs.next() => drop(running.remove(&rule)),
            }
            through = through.max(Timestamp::now());
            let due = next_runs.into_iter().filter(|(at, rule)| *at <= through && running.insert((*rule).clone()));
            runs.extend(due.map(|(_, rule)| self.run_rule(rule.clone())));
        }
    }

    async fn run_rule(&self, name: String) -> String {
        let workers = self.workers.refreshed();
        let is_ignoring =
            |rule: &Rule| rule.window_at(Timestamp::now()).is_some_and(|window| window.then == Lull::Ignore);
        if let Some(rule @ Rule { schedule: Some(schedule), .. }) =
            workers.catalog.rule(&name).filter(|rule| !is_ignoring(rule))
        {
            join_all(schedule.targets.iter().map(async |target| {
                let result = self.check(&workers, rule, schedule, target).await.unwrap_or_else(|why| {
                    tracing::warn!(
                        "the schedule `{name}` cannot check {target}: {}",
                        text::clip(&text::visible(&text::one_line(&why)), 500)
                    );
                    "failed"
                });
                METRICS.health_checks.count(result);
            }))
            .await;
        }
        name
    }

    async fn check(
        &self,
        workers: &Workers,
        rule: &Rule,
        schedule: &Schedule,
        target: &Target,
    ) -> Result<&'static str, String> {
        let labels = schedule.labels(&rule.name, target);
        let finding =
            workers.check_health(rule, &Alert::firing(labels.clone()), target).await?.map(|finding| finding.index);
        let alert_of = |index: usize| {
            Alert::firing(labels.clone().into_iter().chain([(FINDING_LABEL.into(), (index + 1).to_string())]).collect())
        };
        let possible = workers.catalog.playbook_of(rule).map_or(0, |playbook| playbook.findings.len());
        let others = (0..possible).filter(|index| Some(*index) != finding).map(alert_of).collect();
        self.report(finding.map(alert_of), others).await.map_err(|error| error.to_string())?;
        Ok(if finding.is_some() { "finding" } else { "healthy" })
    }

    /// Fires one, and resolves any of the `others` that an earlier run fired.
    async fn report(&self, firing: Option<Alert>, others: Vec<Alert>) -> Result<()> {
        let mut entries = Vec::new();
        for alert in others {
            if alerts::latest(&*self.store, &alert.fingerprint)
                .await?
                .is_some_and(|record| record.alert.status == Status::Firing)
            {
                entries.push(Entry::Alert(Alert { status: Status::Resolved, ..alert }));
            }
        }
        entries.extend(firing.map(Entry::Alert));
        if entries.is_empty() { Ok(()) } else { self.inbox.accept(Source::Schedule, Payload::of(entries)).await }
    }
}
