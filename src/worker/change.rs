//! Runs an approved change at most once, then its check, and perhaps its undo.

use jiff::Timestamp;

use super::{RETRY, Workers, clearance::Clearance};
use crate::{
    catalog::{Operation, Site},
    session::{Change, Effect, Ending, Event, Exit, Phase, Reading, Session, Step},
    store::{Output, Result, pauses},
    text,
    tools::{Purpose, Watch},
};

const INTERRUPTED: &str = "stanch stopped while it ran";
/// A check runs many times, so less of its output is kept.
const CHECK_EXCERPT_BYTES: usize = 600;

impl Workers {
    pub(super) async fn run_change(&self, session: &Session, number: u32) -> Result<()> {
        let Some(change) = session.change(number) else { return Ok(()) };
        let (effect, command) = (Effect::Run { change: number }, &change.proposal.plan.command);
        // Only one runner is ever in flight, so an intent that this one did not write is a dead one's.
        if change.phase == Phase::Running {
            let step = Step::without_result(command, Exit::Lost(INTERRUPTED.into()));
            return self.record(session, effect, Event::ChangeRan { change: number, step }).await.map(drop);
        }
        let (site, check_passed_before) =
            match self.stopping.run_until_cancelled(self.clear(session, change)).await.transpose()? {
                Some(Clearance::Go { site, check_passed_before }) => (site, check_passed_before),
                Some(Clearance::Stop(event)) => return self.record(session, effect, *event).await.map(drop),
                Some(Clearance::Stale) | None => return Ok(()),
            };
        let intent = Event::ChangeStarted {
            change: number,
            timeout: self.catalog.config.limits.change_timeout,
            check_passed_before,
        };
        let start = |latest: &Session, now| {
            let ready = latest.needs(effect, now) && latest.change(number).is_some_and(Change::has_not_started);
            ready.then(|| intent.clone())
        };
        if self.sessions.update(&session.id, start).await? {
            let step = self.send(session, change, &site, command).await;
            self.insist(session, effect, Event::ChangeRan { change: number, step }).await?;
        }
        Ok(())
    }

    /// A pause that came while the intent was being written still stops it.
    async fn send(&self, session: &Session, change: &Change, site: &Site<'_>, command: &Operation) -> Step {
        match pauses::stopping(&*self.store, session, change).await {
            Ok(None) => self.step(session, command, &self.execute(site, command, Purpose::Change).await).await,
            Ok(Some(pause)) => Step::without_result(command, Exit::Refused(format!("{pause}."))),
            Err(error) => Step::without_result(command, Exit::Refused(format!("{error}."))),
        }
    }

    pub(super) async fn check(&self, session: &Session, number: u32) -> Result<()> {
        let Some(change @ Change { phase: Phase::Verifying(verification), proposal, .. }) = session.change(number)
        else {
            return Ok(());
        };
        let step = match &proposal.plan.verify {
            Some(verify) => Some(
                self.run_check(session, verify, verification.first_passed.map_or(Watch::Settling, Watch::PassedAt))
                    .await,
            ),
            None => None,
        };
        let after_a_gap =
            verification.last_check.is_some_and(|last| last < self.started_at) && !proposal.hold.0.is_zero();
        let mut reading = None;
        if proposal.prometheus_lag.is_some()
            && step.as_ref().is_none_or(Step::succeeded)
            && verification.has_held(proposal, Timestamp::now())
        {
            reading = Some(self.read_prometheus(session, change).await.unwrap_or(Reading::NoSuchRule));
        }
        self.record(
            session,
            Effect::Check { change: number },
            Event::Checked { change: number, step, reading, after_a_gap },
        )
        .await
        .map(drop)
    }

    async fn run_check(&self, session: &Session, verify: &Operation, watch: Watch) -> Step {
        match self.catalog.site(&session.target).and_then(|site| site.read(verify).map(|_| site)) {
            Ok(site) => {
                let mut ran = self.execute_at(&site, verify, Purpose::Read, watch).await;
                (ran.excerpt, ran.output) =
                    (text::both_ends(&ran.excerpt, CHECK_EXCERPT_BYTES).into(), Output::default());
                self.step(session, verify, &ran).await
            }
            Err(why) => Step::without_result(verify, Exit::Refused(why)),
        }
    }

    pub(super) async fn undo(&self, session: &Session, number: u32) -> Result<()> {
        let Some(change) = session.change(number) else { return Ok(()) };
        let (effect, Some(command)) = (Effect::Undo { change: number }, &change.proposal.plan.undo) else {
            return Ok(());
        };
        let Phase::Verifying(verification) = &change.phase else {
            let step = Step::without_result(command, Exit::Lost(INTERRUPTED.into()));
            return self.record(session, effect, Event::UndoRan { change: number, step }).await.map(drop);
        };
        // An undo is a change too, so a pause stops it. It does not wait: by then a person has their hands on the target.
        let pause = pauses::stopping(&*self.store, session, change).await?;
        let too_late = Timestamp::now() > session.settings.expiry.after(verification.latest_end(&change.proposal));
        let obstacle = pause
            .map(|pause| pause.to_string())
            .or(too_late.then(|| "stanch was down for so long that its approval has expired".into()));
        let site = match obstacle.map_or_else(|| self.permitted_site(session, change), Err) {
            Ok(site) => site,
            Err(why) => {
                let reason =
                    format!("{}; the undo did not run: {why}", verification.failure.as_deref().unwrap_or_default());
                return self
                    .record(
                        session,
                        effect,
                        Event::ChangeEnded { change: number, ending: Ending::UndoFailed { reason } },
                    )
                    .await
                    .map(drop);
            }
        };
        if self
            .record(
                session,
                effect,
                Event::UndoStarted { change: number, timeout: self.catalog.config.limits.change_timeout },
            )
            .await?
        {
            let step = self.send(session, change, &site, command).await;
            self.insist(session, effect, Event::UndoRan { change: number, step }).await?;
        }
        Ok(())
    }

    /// A change's result cannot be had again, so it waits for a store that is down.
    async fn insist(&self, session: &Session, effect: Effect, event: Event) -> Result<()> {
        loop {
            match self.record(session, effect, event.clone()).await {
                Err(_) if !self.stopping.is_cancelled() => tokio::time::sleep(RETRY).await,
                recorded => return recorded.map(drop),
            }
        }
    }
}
