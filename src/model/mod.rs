//! Asks a model for its next turn. One file per API.

mod anthropic;
mod embeddings;
mod error;
mod openai_chat;
mod openai_responses;

use std::sync::OnceLock;

use serde_json::Value;

pub use embeddings::Embedder;
pub use error::{Fault, ModelError};

use crate::{
    catalog::config::{self, ModelApi, Prices, place_of_model},
    http,
    period::Period,
    session::{Request, Turn, TurnEnd, Usage},
    text,
};

pub struct Model {
    pub config: config::Model,
    /// Where it is in the config, for advice.
    place: String,
    timeout: Period,
    /// Made on first use, to keep certificates out of start-up.
    client: OnceLock<Result<reqwest::Client, String>>,
}

/// What differs from one API to the next.
struct Api {
    path: &'static str,
    body: fn(&config::Model, &Request) -> Value,
    /// `None` if the answer is not of this API.
    turn: fn(&Value) -> Option<Turn>,
}

impl Model {
    pub fn new(name: &str, config: config::Model, timeout: Period) -> Self {
        Self { config, place: place_of_model(name), timeout, client: OnceLock::new() }
    }

    /// Turns can be replayed only to a model with the same identity.
    pub fn identity(&self) -> String {
        let config::Model { api, name, url, .. } = &self.config;
        format!("{name} {}", &text::digest(&format!("{api:?} {url}"))[..8])
    }

    pub async fn ask(&self, request: &Request) -> Result<Turn, ModelError> {
        let api = match self.config.api {
            ModelApi::OpenaiChat => openai_chat::API,
            ModelApi::OpenaiResponses => openai_responses::API,
            ModelApi::Anthropic => anthropic::API,
        };
        let mut body = (api.body)(&self.config, request);
        body.as_object_mut().into_iter().for_each(|fields| fields.extend(self.config.body.clone()));
        let body = body.to_string();
        let (sent, place) = (body.len(), &self.place);
        let answer = self.post(api.path, body).await?;
        let wrong_api =
            || Fault::Permanent.saying(format!("its answer is not of this API. Check `{place}.url` and `{place}.api`"));
        let mut turn = (api.turn)(&answer).ok_or_else(wrong_api)?;
        // A server that reports no usage still counts, at about four bytes a token.
        if turn.usage.tokens() == 0 {
            turn.usage =
                Usage { input: sent as u64 / 4, output: turn.raw.to_string().len() as u64 / 4, ..Usage::default() };
        }
        turn.usage.cost = self.config.prices.map(|prices| cost(&turn.usage, &prices));
        // It has answered before, so a fresh transcript may bring it round.
        let may_recover = turn.end == TurnEnd::Whole && !request.history.is_empty();
        let useless = match turn.end {
            TurnEnd::Refused => "it refused to answer".into(),
            TurnEnd::CutShort if turn.is_empty() => {
                format!("it ran out of tokens before it said anything. Raise its limit under `{place}.body`")
            }
            TurnEnd::Whole if turn.is_empty() && may_recover => "its answer was empty".into(),
            TurnEnd::Whole if turn.is_empty() => {
                format!("its answer was empty. Check that `{place}.name` can call tools")
            }
            TurnEnd::Whole | TurnEnd::CutShort | TurnEnd::Paused => return Ok(turn),
        };
        Err(ModelError {
            spent: turn.usage,
            ..if may_recover { Fault::Invalid } else { Fault::Permanent }.saying(useless)
        })
    }

    async fn post(&self, path: &str, body: String) -> Result<Value, ModelError> {
        let config::Model { api, url, key, headers, .. } = &self.config;
        let client = self.client.get_or_init(|| http::client(url, self.timeout.0)).as_ref();
        let mut request = client.map_err(|why| Fault::Permanent.saying(why.clone()))?.post(http::join(url, path));
        request = match (api, key) {
            (ModelApi::Anthropic, _) => anthropic::sign(request, key.as_ref()),
            (_, Some(key)) => request.bearer_auth(key.expose()),
            (_, None) => request,
        };
        let request = request.header("content-type", "application/json").headers(http::headers(headers)).body(body);
        let unreachable = |why| {
            Fault::Transient(None).saying(format!("{why}. Check `{}.url`, and that its server is up", self.place))
        };
        let response = request.send().await.map_err(|error| unreachable(http::describe(error)))?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = http::body(response).await.map_err(unreachable)?;
        match serde_json::from_slice::<Value>(&body) {
            // Some gateways pass an error on with 200.
            Ok(answer) if status.is_success() && answer["error"].is_null() => Ok(answer),
            Err(_) if status.is_success() => Ok(Value::Null),
            _ => Err(error::of_answer(status, &headers, &body, &self.place)),
        }
    }
}

fn cost(usage: &Usage, Prices { input, output, cache_read, cache_write }: &Prices) -> f64 {
    let fresh = usage.input.saturating_sub(usage.cache_read.saturating_add(usage.cache_write));
    let parts = [
        (fresh, *input),
        (usage.cache_read, cache_read.unwrap_or(*input)),
        (usage.cache_write, cache_write.unwrap_or(*input)),
        (usage.output, *output),
    ];
    parts.into_iter().map(|(tokens, price)| tokens as f64 * price / 1e6).sum()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// They should be JSON in a string, and some servers give the object itself.
fn arguments(value: &Value) -> String {
    crate::text::plain(value)
}

/// Without the thinking that local servers leave in it.
fn spoken(text: &str) -> String {
    let after = text.rsplit("</think>").next().unwrap_or(text);
    after.split("<think>").next().unwrap_or(after).trim().into()
}
