//! The limits on `autonomy: auto`. Past one, the change asks a person instead.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Workers;
use crate::{
    alert::{Fingerprint, Target},
    catalog::{Autonomy, Plan, config::AutoLimits},
    period::Period,
    session::{AlertId, ApprovalId, Change, Ending, Session},
    store::{Expect, Result, Store, StoreError, Table},
    text,
};

/// One key, so that runs on different targets are counted against each other.
const LEDGER: Table<Vec<Run>> = Table::new("autonomy");
/// By [`rejection_key`].
pub const REJECTIONS: Table<(Timestamp, ApprovalId)> = Table::new("rejection");
const KEY: &str = "runs";
const HOUR: Period = Period::minutes(60);
const TEN_MINUTES: Period = Period::minutes(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    change: ApprovalId,
    at: Timestamp,
    target: Target,
    rule: String,
    alerts: Vec<Fingerprint>,
    firings: Vec<AlertId>,
    relapsed: bool,
}

/// So that no rule runs it unasked for a while.
pub async fn note_rejection(store: &dyn Store, session: &Session, id: &ApprovalId) -> Result<()> {
    let Some(change) = session.change(id.change) else { return Ok(()) };
    REJECTIONS.put(store, &rejection_key(session, &change.proposal.plan), &(Timestamp::now(), id.clone())).await
}

pub(super) async fn rejected_at(store: &dyn Store, session: &Session, plan: &Plan) -> Result<Option<Timestamp>> {
    Ok(REJECTIONS.get(store, &rejection_key(session, plan)).await?.map(|(at, _)| at))
}

fn rejection_key(session: &Session, plan: &Plan) -> String {
    text::digest(&format!("{} {}", session.target, plan.command))
}

impl Workers {
    /// Counts the change as a run, unless there is a reason to ask instead.
    pub(super) async fn claim_autonomy(&self, session: &Session, change: &Change) -> Result<Option<String>> {
        if self.catalog.rule(&change.rule).is_none_or(|rule| rule.settings.autonomy != Autonomy::Auto) {
            return Ok(Some(format!("the rule {} no longer says `auto`", change.rule)));
        }
        let (store, limits) = (&*self.store, &self.catalog.config.limits.auto);
        let rejection = REJECTIONS.get(store, &rejection_key(session, &change.proposal.plan)).await?;
        if let Some((_, rejected)) = rejection.filter(|(at, _)| Timestamp::now() < limits.distrust.after(*at)) {
            return Ok(Some(format!("a person rejected the same change here, as {rejected}")));
        }
        let run = Run {
            change: session.approval_id(change),
            at: Timestamp::now(),
            target: session.target.clone(),
            rule: change.rule.clone(),
            alerts: session.cases_of(change).map(|case| case.opening.alert.fingerprint.clone()).collect(),
            firings: session.cases_of(change).map(|case| case.opening.id.clone()).collect(),
            relapsed: false,
        };
        loop {
            let (runs, revision) = LEDGER.get_with_revision(store, KEY).await?;
            let mut runs = runs.unwrap_or_default();
            runs.retain(|earlier| {
                earlier.change != run.change && earlier.is_within(limits.distrust.max(limits.relapse).max(HOUR), &run)
            });
            let objection = self.past_trouble(&mut runs, &run, limits).await?.or_else(|| too_many(&runs, &run, limits));
            runs.extend(objection.is_none().then(|| run.clone()));
            match LEDGER.set(store, KEY, Expect::At(revision), Some(&runs)).await {
                Err(StoreError::Conflict) => {}
                written => return written.map(|()| objection),
            }
        }
    }

    /// A failure or relapse on this target, or of this rule on any.
    async fn past_trouble(&self, runs: &mut [Run], run: &Run, limits: &AutoLimits) -> Result<Option<String>> {
        for earlier in runs.iter_mut().rev().filter(|earlier| earlier.target == run.target || earlier.rule == run.rule)
        {
            let session = self.sessions.load(&earlier.change.session).await?;
            let change = session
                .as_ref()
                .and_then(|session| session.change(earlier.change.change))
                .filter(|change| change.started_at.is_some());
            let Some((ending, ended_at)) = change.and_then(|change| change.ending().zip(change.ended_at)) else {
                continue;
            };
            // The same firing has outlived its fix, however long ago that was.
            let soon = run.at < limits.relapse.after(ended_at)
                || earlier.firings.iter().any(|firing| run.firings.contains(firing));
            let is_back = soon && earlier.alerts.iter().any(|alert| run.alerts.contains(alert));
            earlier.relapsed |= is_back && *ending == Ending::Fixed;
            if is_back || earlier.is_within(limits.distrust, run) {
                if earlier.relapsed {
                    return Ok(Some(format!(
                        "its alert came back soon after the unasked change {} on {}",
                        earlier.change, earlier.target
                    )));
                } else if *ending != Ending::Fixed {
                    return Ok(Some(format!(
                        "the unasked change {} on {} did not end as fixed",
                        earlier.change, earlier.target
                    )));
                }
            }
        }
        Ok(None)
    }
}

impl Run {
    fn is_within(&self, period: Period, of: &Self) -> bool {
        of.at < period.after(self.at)
    }
}

fn too_many(runs: &[Run], run: &Run, limits: &AutoLimits) -> Option<String> {
    let on_this_target =
        runs.iter().filter(|earlier| earlier.target == run.target && earlier.is_within(HOUR, run)).count();
    let recent = runs.iter().filter(|earlier| earlier.is_within(TEN_MINUTES, run) && earlier.target != run.target);
    let other_targets = recent.map(|earlier| &earlier.target).collect::<std::collections::HashSet<_>>().len();
    if on_this_target >= limits.runs_per_target_per_hour.get().into() {
        Some(format!("this target has had {} within the hour", text::count(on_this_target, "unasked change")))
    } else if other_targets >= limits.targets_per_ten_minutes.get().into() {
        Some(format!("{} had unasked changes within ten minutes", text::count(other_targets, "other target")))
    } else {
        None
    }
}
