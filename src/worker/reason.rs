//! The first half of the ReAct loop: ask the model for its turn, within its context and its budgets.

use std::{sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use jiff::Timestamp;

use super::{
    Workers,
    budget::{self, Standing},
};
use crate::{
    catalog::config::Reader,
    metrics::Failure,
    model::{Fault, Model, ModelError},
    session::{BYTES_PER_TOKEN, Effect, Event, Lane, Request, Session, Turn, Usage},
    store::Result,
    text,
};

/// A longer wait is worse for the person on call than the playbook's findings.
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(120);
/// The same, for a fallback's answer.
const LONGEST_WAIT_WITH_A_FALLBACK: Duration = Duration::from_secs(10);
const MAX_TEXT: usize = 4000;
/// Of the context, in percent: how much a request may fill, and how much a fresh transcript starts with.
const FULL: u64 = 85;
const FRESH: usize = 60;
/// Bytes in a token of output that is mostly digits.
const DENSEST: usize = 2;
const SUMMARY_BYTES: (usize, usize) = (1500, 24_000);

impl Workers {
    pub(super) async fn ask_model(&self, session: &Session, effect: Effect) -> Result<()> {
        let event = self.next_turn(session).await?;
        self.record(session, effect, event).await.map(drop)
    }

    /// One request about a session, apart from its transcript, within the same rates and budgets. It is given the model's identity.
    pub async fn ask_aside(
        &self,
        session: &Session,
        request: impl FnOnce(String) -> Request,
    ) -> Result<Result<Turn, String>> {
        let name = self.loaded.model_for(&session.target, &session.settings);
        let Some(model) = name.ok().and_then(|name| self.loaded.models.get(name)) else {
            return Ok(Err("no model may work on it".into()));
        };
        let (limits, today) = (&self.catalog.config.limits, budget::spent_today(&*self.store).await?);
        if let Standing::Spent(reason) = budget::standing(limits, session, &today) {
            return Ok(Err(reason));
        }
        self.pools.model_requests.wait(&Lane { critical: false, rule: String::new() }, || async { true }).await;
        let answer = model.ask(&request(model.identity())).await;
        budget::spend(&*self.store, answer.as_ref().map_or_else(|error| &error.spent, |turn| &turn.usage)).await?;
        Ok(answer.map_err(|error| error.message))
    }

    async fn next_turn(&self, session: &Session) -> Result<Event> {
        let (config, conversation) = (&self.catalog.config, &session.conversation);
        let stopped = |reason: &str, at_a_limit| {
            Ok(Event::ModelStopped { reason: reason.into(), at_a_limit, spent: Usage::default() })
        };
        let Some((name, model)) = session.model().and_then(|name| self.loaded.models.get_key_value(name)) else {
            return stopped("it is no longer in the config", false);
        };
        let mut sources = session.team.informants.iter().chain([&session.target]);
        if sources.any(|target| self.catalog.withholds(target, Reader::Model)) {
            return stopped("this target's output is kept from it (`withhold`)", false);
        }
        let last_turn = match budget::standing(&config.limits, session, &budget::spent_today(&*self.store).await?) {
            Standing::Spent(reason) => return stopped(&reason, conversation.rounds() > 0),
            Standing::Nearly(reason) => Some(reason),
            Standing::Within => session.reason_to_wind_up(&config.limits, Timestamp::now()),
        };
        let opening = match conversation.opening() {
            Some(opening) => opening.clone(),
            None => Arc::new(session.opening(
                config,
                model.identity(),
                &self.loaded.tools.mcp.names(&self.catalog.redactor).await,
            )),
        };
        let request = conversation.request(opening, last_turn);
        let afresh = |reason: &str| Ok(fresh_transcript(name, model, &request, reason.into(), Usage::default()));
        if request.opening.model != model.identity() {
            return afresh("the config now has another model under its name");
        } else if let Some(reason) = session.has_the_wrong_tools() {
            return afresh(reason);
        } else if !request.history.is_empty()
            && request.estimated_tokens() > u64::from(model.config.context.get()) * FULL / 100
        {
            return afresh("its context was nearly full");
        }
        let answer = self.ask_with_retries(model, &request, &session.lane()).await;
        budget::spend(&*self.store, answer.as_ref().map_or_else(|error| &error.spent, |turn| &turn.usage)).await?;
        Ok(match answer {
            Ok(mut turn) => {
                turn.text = text::clip(&self.catalog.redactor.redact(&turn.text), MAX_TEXT).into();
                Event::ModelAnswered {
                    opening: request.history.is_empty().then(|| (*request.opening).clone()),
                    input: request.input,
                    turn,
                }
            }
            Err(error) => self.after_failure(name, model, &request, error),
        })
    }

    /// A fresh transcript, if the old one may be to blame; or else the fallback; or else the findings.
    fn after_failure(
        &self,
        name: &str,
        model: &Model,
        request: &Request,
        ModelError { fault, message, spent }: ModelError,
    ) -> Event {
        let reason = self.catalog.redactor.redact(&message).into_owned();
        if fault == Fault::Overflow && !request.history.is_empty() {
            return fresh_transcript(name, model, request, "its context was full".into(), spent);
        }
        Failure::Model.count();
        // Local servers fail with a 500 on a turn of their own that they cannot read back.
        let history_may_be_to_blame =
            matches!(fault, Fault::Invalid | Fault::Transient(None)) && !request.history.is_empty();
        match model.config.fallback.as_ref().and_then(|name| self.loaded.models.get_key_value(name)) {
            Some((name, fallback)) if fault != Fault::Invalid || !history_may_be_to_blame => {
                fresh_transcript(name, fallback, request, reason, spent)
            }
            _ if history_may_be_to_blame => fresh_transcript(name, model, request, reason, spent),
            _ => Event::ModelStopped { reason, at_a_limit: false, spent },
        }
    }

    async fn ask_with_retries(&self, model: &Model, request: &Request, lane: &Lane) -> Result<Turn, ModelError> {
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
        let longest = if model.config.fallback.is_some() { LONGEST_WAIT_WITH_A_FALLBACK } else { LONGEST_RETRY_WAIT };
        let wait = |error: &ModelError, planned: Option<Duration>| match error.fault {
            Fault::Transient(asked) => planned.map(|planned| asked.unwrap_or(planned)).filter(|wait| *wait <= longest),
            Fault::Overflow | Fault::Invalid | Fault::Permanent => None,
        };
        attempt.retry(backoff).adjust(wait).await
    }
}

/// The summary is also well under what it replaces, in case the configured context is more than the real one.
fn fresh_transcript(name: &str, model: &Model, replaced: &Request, reason: String, spent: Usage) -> Event {
    let room = (model.config.context.get() as usize * FRESH / 100)
        .saturating_sub(replaced.opening_bytes() / BYTES_PER_TOKEN)
        * DENSEST;
    let summary_bytes = room.min(replaced.message_bytes() / 2).clamp(SUMMARY_BYTES.0, SUMMARY_BYTES.1);
    Event::TranscriptBegun { model: name.into(), reason, summary_bytes, spent }
}
