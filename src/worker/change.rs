//! Runs an approved change at most once, then its check, and perhaps its undo.

use super::{RETRY, Workers};
use crate::{
    catalog::Site,
    session::{Change, Effect, Ending, Event, Exit, Phase, Session, Step},
    store::Result,
    text,
    tools::Purpose,
};

const INTERRUPTED: &str = "stanch stopped while it ran";
/// A check runs many times, so less of its output is kept.
const CHECK_EXCERPT_BYTES: usize = 600;

impl Workers {
    pub(super) async fn run_change(&self, session: &Session, number: u32) -> Result<()> {
        let Some(change) = session.change(number) else { return Ok(()) };
        let (effect, plan) = (Effect::Run { change: number }, &change.proposal.plan);
        // Only one runner is ever in flight, so an intent that this one did not write is a dead one's.
        if change.phase == Phase::Running {
            let step = Step::without_result(&plan.command, Exit::Lost(INTERRUPTED.into()));
            return self.record(session, effect, Event::ChangeRan { change: number, step }).await.map(drop);
        }
        let Some(cleared) = self.stopping.run_until_cancelled(self.clear(session, change)).await else { return Ok(()) };
        let (site, check_passed_before) = match cleared? {
            Ok(cleared) => cleared,
            Err(event) => return self.record(session, effect, *event).await.map(drop),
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
            let step =
                self.step(session, &plan.command, &self.execute(&site, &plan.command, Purpose::Change).await).await;
            self.insist(session, effect, Event::ChangeRan { change: number, step }).await?;
        }
        Ok(())
    }

    /// Makes sure that the change may start now. If it may not, the event says why.
    async fn clear<'a>(
        &'a self,
        session: &'a Session,
        change: &Change,
    ) -> Result<Result<(Site<'a>, bool), Box<Event>>> {
        let (number, plan) = (change.number, &change.proposal.plan);
        let end = |ending| Ok(Err(Box::new(Event::ChangeEnded { change: number, ending })));
        let site = match self.catalog.site(&session.target).and_then(|site| site.permits(plan).map(|()| site)) {
            Ok(site) => site,
            Err(reason) => return end(Ending::CalledOff { reason }),
        };
        if let Some(reason) = self.claim_target(session, change).await? {
            return Ok(Err(Box::new(Event::ChangeHeld { change: number, reason })));
        }
        let mut check_passed_before = false;
        if let Some(verify) = plan.verify.as_ref().filter(|_| change.proposal.remedy.is_none()) {
            check_passed_before = self.execute(&site, verify, Purpose::Read).await.exit == Exit::Status(0);
        }
        Ok(Ok((site, check_passed_before)))
    }

    /// Looks once, after a pause, whether a held change may try again.
    pub(super) async fn release(&self, session: &Session, number: u32) -> Result<()> {
        tokio::time::sleep(RETRY / 4).await;
        let Some(change) = session.change(number) else { return Ok(()) };
        if self.target_holder(session, change).await?.0.is_none() {
            self.record(session, Effect::Release { change: number }, Event::ChangeReleased { change: number }).await?;
        }
        Ok(())
    }

    pub(super) async fn check(&self, session: &Session, number: u32) -> Result<()> {
        let Some(verify) = session.change(number).and_then(|change| change.proposal.plan.verify.as_ref()) else {
            return Ok(());
        };
        let step = match self.catalog.site(&session.target).and_then(|site| site.read(verify).map(|_| site)) {
            Ok(site) => {
                let mut ran = self.execute(&site, verify, Purpose::Read).await;
                for stream in [&mut ran.output.stdout, &mut ran.output.stderr] {
                    *stream = text::both_ends(stream, CHECK_EXCERPT_BYTES).into();
                }
                self.step(session, verify, &ran).await
            }
            Err(why) => Step::without_result(verify, Exit::Refused(why)),
        };
        self.record(session, Effect::Check { change: number }, Event::Checked { change: number, step }).await.map(drop)
    }

    pub(super) async fn undo(&self, session: &Session, number: u32) -> Result<()> {
        let Some(change) = session.change(number) else { return Ok(()) };
        let (effect, plan) = (Effect::Undo { change: number }, &change.proposal.plan);
        let command = plan.undo.as_deref().unwrap_or_default();
        let intent = Event::UndoStarted { change: number, timeout: self.catalog.config.limits.change_timeout };
        let step = if matches!(change.phase, Phase::Undoing { .. }) {
            Step::without_result(command, Exit::Lost(INTERRUPTED.into()))
        } else if !self.record(session, effect, intent).await? {
            return Ok(());
        } else {
            match self.catalog.site(&session.target).and_then(|site| site.permits(plan).map(|()| site)) {
                Ok(site) => self.step(session, command, &self.execute(&site, command, Purpose::Change).await).await,
                Err(why) => Step::without_result(command, Exit::Refused(why)),
            }
        };
        self.insist(session, effect, Event::UndoRan { change: number, step }).await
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
