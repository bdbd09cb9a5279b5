//! Slack: the Web API for messages, and Socket Mode for clicks and replies, so that no port faces the internet.

mod blocks;
mod incoming;
mod socket;

use std::{sync::OnceLock, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};
use url::Url;

pub use socket::listen;

use super::{
    Card, Note,
    delivery::{Chat, ChatError, Message},
};
use crate::{
    catalog::{Secret, config},
    http,
    loaded::InForce,
    text,
};

const DEFAULT_URL: &str = "https://slack.com/api";
const TIMEOUT: Duration = Duration::from_secs(15);

pub struct Slack {
    config: config::Slack,
    in_force: InForce,
    client: OnceLock<Result<(reqwest::Client, Url), String>>,
}

impl Slack {
    pub fn new(config: config::Slack, in_force: InForce) -> Self {
        Self { config, in_force, client: OnceLock::new() }
    }

    fn client(&self) -> Result<&(reqwest::Client, Url), ChatError> {
        let client = self.client.get_or_init(|| {
            let url = self.config.url.clone().map_or_else(|| DEFAULT_URL.parse().map_err(|_| DEFAULT_URL), Ok)?;
            Ok((http::client(&url, TIMEOUT)?, url))
        });
        client.as_ref().map_err(|why| unreachable(why))
    }

    async fn call(&self, method: &str, token: &Secret, body: &Value) -> Result<Value, ChatError> {
        self.call_with(method, token, "application/json; charset=utf-8", body.to_string()).await
    }

    /// The methods for files take no JSON.
    async fn call_with_form(&self, method: &str, fields: &[(&str, &str)]) -> Result<Value, ChatError> {
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.call_with(method, &self.config.bot_token, "application/x-www-form-urlencoded", form).await
    }

    async fn call_with(&self, method: &str, token: &Secret, kind: &str, body: String) -> Result<Value, ChatError> {
        let (client, url) = self.client()?;
        let request =
            client.post(http::join(url, method)).bearer_auth(token.expose()).header("content-type", kind).body(body);
        let response = request.send().await.map_err(|error| unreachable(&http::describe(error)))?;
        let status = response.status();
        if status == reqwest::StatusCode::TOO_MANY_REQUESTS {
            return Err(ChatError::RateLimited(
                http::retry_after(response.headers()).unwrap_or(Duration::from_secs(1)),
            ));
        }
        let body = http::body(response).await.map_err(|why| unreachable(&why))?;
        let answer: Value =
            serde_json::from_slice(&body).map_err(|_| unreachable(&format!("it answered HTTP {status}")))?;
        if answer["ok"] == true {
            Ok(answer)
        } else {
            Err(self.explain(answer["error"].as_str().unwrap_or("no reason given")))
        }
    }

    fn explain(&self, error: &str) -> ChatError {
        let advice = match error {
            "message_not_found" | "thread_not_found" | "cant_update_message" | "edit_window_closed" => {
                return ChatError::Gone;
            }
            "not_in_channel" | "channel_not_found" | "is_archived" | "restricted_action" => {
                format!("check the id {}, and type `/invite @stanch` in that channel", self.config.channel)
            }
            "invalid_auth" | "not_authed" | "token_revoked" | "account_inactive" | "not_allowed_token_type" => {
                "check `bot_token` and `app_token`".into()
            }
            "missing_scope" => {
                "give the app every scope in deploy/slack-app.yaml and install it again, and give its app-level token `connections:write`".into()
            }
            "internal_error" | "fatal_error" | "service_unavailable" | "request_timeout" | "ratelimited" => {
                "see status.slack.com".into()
            }
            // Any other is about this one message, which must not hold up the rest.
            _ => return ChatError::Refused(text::clip(error, 80).into()),
        };
        ChatError::Unavailable(format!("Slack answered {}; {advice}", text::clip(error, 80)))
    }

    fn render(&self, content: Message) -> Value {
        match content {
            Message::Card(card) => blocks::card(card, &self.in_force.catalog().config),
            Message::Digest(digest) => blocks::digest(digest),
        }
    }

    /// Sends `content` with what every message needs.
    async fn send(&self, method: &str, mut content: Value) -> Result<Value, ChatError> {
        content["channel"] = json!(self.config.channel);
        if method == "chat.postMessage" {
            // Slack would fetch any address that an alert, a log or the model wrote.
            (content["unfurl_links"], content["unfurl_media"]) = (json!(false), json!(false));
        }
        self.call(method, &self.config.bot_token, &content).await
    }
}

#[async_trait]
impl Chat for Slack {
    async fn post(&self, content: Message<'_>) -> Result<String, ChatError> {
        let answer = self.send("chat.postMessage", self.render(content)).await?;
        answer["ts"].as_str().map(Into::into).ok_or_else(|| ChatError::Refused("its answer has no `ts`".into()))
    }

    async fn edit(&self, message: &str, content: Message<'_>) -> Result<(), ChatError> {
        let mut content = self.render(content);
        content["ts"] = json!(message);
        self.send("chat.update", content).await.map(drop)
    }

    async fn reply(&self, message: &str, notes: &[Note], approvers: &[&str]) -> Result<(usize, Timestamp), ChatError> {
        let (mut content, count) = blocks::reply(notes, approvers, &self.in_force.catalog().config);
        content["thread_ts"] = json!(message);
        let answer = self.send("chat.postMessage", content).await?;
        Ok((count, answer["ts"].as_str().and_then(time_of).unwrap_or(Timestamp::MAX)))
    }

    async fn attach(&self, message: &str, title: &str, png: Vec<u8>) -> Result<(), ChatError> {
        let place = self
            .call_with_form(
                "files.getUploadURLExternal",
                &[("filename", "chart.png"), ("length", &png.len().to_string())],
            )
            .await?;
        let sent = self.client()?.0.post(place["upload_url"].as_str().unwrap_or_default()).body(png).send().await;
        sent.and_then(reqwest::Response::error_for_status).map_err(|error| unreachable(&http::describe(error)))?;
        let files = json!([{"id": place["file_id"], "title": title}]).to_string();
        let fields = [("files", files.as_str()), ("channel_id", &self.config.channel), ("thread_ts", message)];
        self.call_with_form("files.completeUploadExternal", &fields).await.map(drop)
    }

    fn shows_whole(&self, card: &Card) -> bool {
        blocks::shows_whole(card, &self.in_force.catalog().config)
    }

    fn address(&self, message: &str) -> String {
        address(&self.config.channel, message)
    }
}

fn unreachable(why: &str) -> ChatError {
    ChatError::Unavailable(format!("cannot reach Slack: {why}"))
}

fn address(channel: &str, message: &str) -> String {
    format!("slack {channel} {message}")
}

/// A message's id is the time it was written, as `seconds.microseconds`.
fn time_of(ts: &str) -> Option<Timestamp> {
    Timestamp::from_microsecond(ts.replace('.', "").parse().ok()?).ok()
}
