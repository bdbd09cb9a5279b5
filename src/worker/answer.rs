//! The second half of the ReAct loop: answer the model's calls.

use std::collections::HashSet;

use futures_util::future::try_join_all;

use super::Workers;
use crate::{
    catalog::Site,
    output::Analysis,
    session::{Call, Effect, Event, Exit, Intent, Read, Session, Step},
    store::{OUTPUTS, Output, Result},
    tools::Purpose,
};

impl Workers {
    /// Reads run side by side. The other calls follow in order, a report last, each judged on the state that the last one left.
    pub(super) async fn answer_calls(&self, session: &Session, round: usize) -> Result<()> {
        let effect = Effect::AnswerCalls { round };
        let site = match self.catalog.site(&session.target) {
            Ok(site) => site,
            Err(reason) => {
                for (call, Call { name, .. }) in session.conversation.unanswered() {
                    self.record(
                        session,
                        effect,
                        Event::CallRefused { call, what: name.clone(), reason: reason.clone() },
                    )
                    .await?;
                }
                return Ok(());
            }
        };
        let site = &site;
        let (mut reads, mut others, mut asked) = (Vec::new(), Vec::new(), HashSet::new());
        for (index, call) in session.conversation.unanswered() {
            match session.intent(index, call, site) {
                // The second of two alike stays due, and is then answered from the journal.
                Intent::Read { read, .. } if !asked.insert(read.to_string()) => {}
                Intent::Read { read, reason } => reads.push(async move {
                    let step = self.read(session, site, &read).await?;
                    self.record(session, effect, Event::Read { call: index, reason, step }).await
                }),
                Intent::Change(wish) => others.push((index, call, Some(wish))),
                Intent::Record(_) => others.push((index, call, None)),
            }
        }
        try_join_all(reads).await?;
        others.sort_by_key(|(_, call, _)| call.name == "report");
        for (index, call, wish) in others {
            let change = match &wish {
                Some(wish) => Some((wish, self.loaded.tools.prepare(site, &wish.draft).await)),
                None => None,
            };
            let event = |latest: &Session, now| match &change {
                _ if !latest.needs(effect, now) => None,
                Some((wish, prepared)) => Some(latest.propose(index, call, wish, prepared.clone(), site.redactor)),
                None => match latest.intent(index, call, site) {
                    Intent::Record(event) => Some(*event),
                    Intent::Read { .. } | Intent::Change(_) => None,
                },
            };
            self.sessions.update(&session.id, event).await?;
        }
        Ok(())
    }

    async fn read(&self, session: &Session, site: &Site<'_>, read: &Read) -> Result<Step> {
        match read {
            Read::Run(operation) => {
                Ok(self.step(session, operation, &self.execute(site, operation, Purpose::Read).await).await)
            }
            Read::Analyze(analysis) => self.analyze(session, analysis).await,
        }
    }

    async fn analyze(&self, session: &Session, analysis: &Analysis) -> Result<Step> {
        let (of, asked) = (session.steps.get(analysis.step), analysis.clone());
        let kept = match of.and_then(|step| step.output.as_ref()) {
            Some(key) => OUTPUTS.get(&*self.store, key).await?.map(|Output { stdout, stderr }| stdout + &stderr),
            None => None,
        };
        let output = kept.or_else(|| of.map(|step| step.excerpt.clone())).unwrap_or_default();
        let found = tokio::task::spawn_blocking(move || asked.run(&output))
            .await
            .unwrap_or_else(|error| Err(error.to_string()));
        let redactor = &self.catalog.redactor;
        let (exit, excerpt) =
            found.map_or_else(|why| (Exit::Refused(why), String::new()), |found| (Exit::Status(0), found));
        Ok(Step { excerpt, ..Step::without_result(redactor.redact(&analysis.to_string()), exit) })
    }
}
