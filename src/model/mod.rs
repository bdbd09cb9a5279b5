//! Asks a model for its next turn. One file per API.

mod openai_chat;

use std::{sync::OnceLock, time::Duration};

use reqwest::StatusCode;
use serde_json::Value;

use crate::{
    catalog::config::{self, ModelApi},
    http,
    period::Period,
    session::{Request, Turn},
    text,
};

pub struct Model {
    config: config::Model,
    timeout: Period,
    /// Made on first use, to keep certificates out of start-up.
    client: OnceLock<Result<reqwest::Client, String>>,
}

/// Its text says what went wrong, and what to do.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("{message}")]
    Transient { message: String, retry_after: Option<Duration> },
    #[error("{0}")]
    Permanent(String),
}

impl Model {
    pub fn new(config: config::Model, timeout: Period) -> Self {
        Self { config, timeout, client: OnceLock::new() }
    }

    pub async fn ask(&self, request: &Request) -> Result<Turn, ModelError> {
        let ModelApi::OpenaiChat = self.config.api;
        let answer = self.post(openai_chat::PATH, &openai_chat::body(&self.config.name, request)).await?;
        let turn = openai_chat::turn(answer)
            .map_err(|why| ModelError::Permanent(format!("{why}. Check `model.url` and `model.api`")))?;
        if turn.calls.is_empty() && (turn.text.is_empty() || turn.cut_short) {
            return Err(ModelError::Permanent(
                "its answer was empty or cut off. Check that `model.name` can call tools".into(),
            ));
        }
        Ok(turn)
    }

    async fn post(&self, path: &str, body: &Value) -> Result<Value, ModelError> {
        let client = self.client.get_or_init(|| http::client(&self.config.url, self.timeout.0));
        let mut request = client
            .as_ref()
            .map_err(|why| ModelError::Permanent(why.clone()))?
            .post(http::join(&self.config.url, path))
            .json(body);
        if let Some(key) = &self.config.key {
            request = request.bearer_auth(key.expose());
        }
        let unreachable = |why| ModelError::Transient {
            message: format!("{why}. Check `model.url`, and that its server is up"),
            retry_after: None,
        };
        let response = request.send().await.map_err(|error| unreachable(http::describe(error)))?;
        let (status, retry_after) = (response.status(), http::retry_after(&response));
        let answer = serde_json::from_slice(&http::body(response).await.map_err(unreachable)?).unwrap_or(Value::Null);
        if status.is_success() { Ok(answer) } else { Err(refusal(status, &answer, retry_after)) }
    }
}

fn refusal(status: StatusCode, answer: &Value, retry_after: Option<Duration>) -> ModelError {
    let error = &answer.get(0).unwrap_or(answer)["error"];
    let said = error["message"]
        .as_str()
        .or(error.as_str())
        .map(|said| format!(" ({})", text::clip(&text::one_line(said), 300)));
    let message = |advice: &str| format!("it answered HTTP {}{}. {advice}", status.as_u16(), said.unwrap_or_default());
    match status.as_u16() {
        429 if error["code"] == "insufficient_quota" => ModelError::Permanent(message("Check the account's billing")),
        408 | 409 | 429 | 500.. => {
            ModelError::Transient { message: message("Check the provider's status"), retry_after }
        }
        401 | 403 => ModelError::Permanent(message("Check `model.key`")),
        _ => ModelError::Permanent(message("Check `model.url` and `model.name`")),
    }
}
