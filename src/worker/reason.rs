//! The two halves of the ReAct loop: ask the model, and answer its calls.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures_util::future::try_join_all;

use super::{Workers, limits};
use crate::{
    catalog::config::Reader,
    metrics::Failure,
    model::ModelError,
    session::{Call, Effect, Event, Intent, Lane, Request, Session, Turn},
    store::Result,
    text,
    tools::Purpose,
};

/// A longer wait is worse for the person on call than the playbook's findings.
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(30);
const MAX_TEXT: usize = 4000;

impl Workers {
    pub(super) async fn ask_model(&self, session: &Session, round: usize) -> Result<()> {
        let request = session.model_request();
        let budget = self.catalog.config.limits.tokens_per_day.get();
        let answer = if self.catalog.withholds(&session.target, Reader::Model) {
            Err("this target's output is kept from it (`withhold`)".into())
        } else if limits::tokens_today(&*self.store).await? >= budget {
            Err(format!("today's {budget} tokens are spent (`limits.tokens_per_day`)"))
        } else {
            self.ask_with_retries(&request, &session.lane()).await.inspect_err(|_| Failure::Model.count())
        };
        let event = match answer {
            Ok(mut turn) => {
                // A server that reports no usage still counts, at about four bytes a token.
                let estimate = || {
                    serde_json::json!([request.opening, request.history, request.input, turn.raw]).to_string().len()
                        as u64
                        / 4
                };
                turn.tokens = if turn.tokens == 0 { estimate() } else { turn.tokens };
                turn.text = text::clip(&self.catalog.redactor.redact(&turn.text), MAX_TEXT).into();
                limits::spend_tokens(&*self.store, turn.tokens).await?;
                Event::ModelAnswered {
                    opening: (round == 0).then(|| (*request.opening).clone()),
                    input: request.input,
                    turn,
                }
            }
            Err(reason) => Event::ModelStopped { reason: self.catalog.redactor.redact(&reason).into() },
        };
        self.record(session, Effect::AskModel { round }, event).await.map(drop)
    }

    async fn ask_with_retries(&self, request: &Request, lane: &Lane) -> Result<Turn, String> {
        let model = self.loaded.model.as_ref().ok_or("it is no longer in the config")?;
        let mut attempts = 0;
        let attempt = || {
            attempts += 1;
            let is_retry = attempts > 1;
            async move {
                if is_retry {
                    self.pools.model_requests.wait(lane, || async { true }).await;
                }
                model.ask(request).await
            }
        };
        let backoff =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_times(2).with_jitter();
        let wait = |error: &ModelError, planned: Option<Duration>| match error {
            ModelError::Transient { retry_after, .. } => {
                planned.map(|planned| retry_after.unwrap_or(planned)).filter(|wait| *wait <= LONGEST_RETRY_WAIT)
            }
            ModelError::Permanent(_) => None,
        };
        attempt.retry(backoff).adjust(wait).await.map_err(|error| error.to_string())
    }

    /// Reads run side by side. The other calls follow in order, each judged on the state that the last one left.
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
        let (mut reads, mut others) = (Vec::new(), Vec::new());
        for (index, call) in session.conversation.unanswered() {
            match session.intent(index, call, site) {
                Intent::Read { command, reason } => reads.push(async move {
                    let step = self.step(session, &command, &self.execute(site, &command, Purpose::Read).await).await;
                    self.record(session, effect, Event::Read { call: index, reason, step }).await
                }),
                Intent::Change(wish) => others.push((index, call, Some(wish))),
                Intent::Record(_) => others.push((index, call, None)),
            }
        }
        try_join_all(reads).await?;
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
}
