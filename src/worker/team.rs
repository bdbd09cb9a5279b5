//! What passes between a lead's session and those of its sub-agents. Each hand-over is safe to repeat.

use futures_util::future::try_join_all;

use super::{Workers, budget};
use crate::{
    catalog::{Autonomy, Settings},
    session::{Assignment, Event, Session, SessionId, Usage, Word},
    store::{Result, index},
    tools::Lookup,
};

impl Workers {
    pub(super) async fn muster(&self, lead: &Session) -> Result<()> {
        if let Some(by) = &lead.cancelled_by {
            return try_join_all(lead.team.awaited().map(|member| self.dismiss(lead, member, by))).await.map(drop);
        }
        let limits = &self.catalog.config.limits;
        let room = limits.open_sessions.get().saturating_sub(index::count_open(&*self.store).await?);
        // The lead keeps a share too, to merge their reports with.
        let share = budget::share_left(limits, &lead.spent()) / (lead.team.members.len() + 1) as f64;
        let enlist = async |(place, member): (u64, &Assignment)| {
            if place < room || self.sessions.load(&member.session).await?.is_some() {
                return self.enlist(lead, member, share).await;
            }
            let word = Word::Failed("Too many sessions are open (`limits.open_sessions`).".into());
            self.tell(&lead.id, &member.session, word, Usage::default()).await
        };
        let enlisting: Vec<_> = (0..).zip(lead.team.awaited()).map(enlist).collect();
        try_join_all(enlisting).await?;
        self.sessions.update(&lead.id, |lead, _| lead.awaits_its_team().then_some(Event::Enlisted)).await.map(drop)
    }

    async fn enlist(&self, lead: &Session, member: &Assignment, share: f64) -> Result<()> {
        let (Some(task), Some(first)) = (lead.task_for(member, share), lead.cases.first()) else { return Ok(()) };
        let target = self.loaded.tools.session_target(&self.catalog, member.target.clone(), Lookup::Thorough).await;
        let case = task.as_case(&target, &first.opening.rule, first.opening.hold).into();
        let settings = Settings { autonomy: Autonomy::Observe, ..lead.settings.clone() };
        self.sessions.open(&member.session, Event::Opened { target, settings, case }).await
    }

    async fn dismiss(&self, lead: &Session, member: &Assignment, by: &str) -> Result<()> {
        let cancel = |member: &Session, _| {
            (member.end.is_none() && member.cancelled_by.is_none()).then(|| Event::Cancelled { by: by.into() })
        };
        self.sessions.update(&member.session, cancel).await?;
        let usage = self.sessions.load(&member.session).await?.map(|member| member.usage).unwrap_or_default();
        self.tell(&lead.id, &member.session, Word::cancelled(by), usage).await
    }

    /// This comes before a sub-agent's end, since a restart resumes only what is open.
    pub(super) async fn report_to_lead(&self, member: &Session) -> Result<()> {
        match member.lead() {
            Some(lead) => self.tell(lead, &member.id, member.word_to_its_lead(), member.usage).await,
            None => Ok(()),
        }
    }

    async fn tell(&self, lead: &SessionId, member: &SessionId, word: Word, usage: Usage) -> Result<()> {
        let heard = || Event::HeardFrom { member: member.clone(), word: word.clone(), usage };
        self.sessions.update(lead, |lead, _| lead.awaits_word_from(member).then(heard)).await.map(drop)
    }
}
