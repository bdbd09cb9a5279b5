//! Clicks and replies, as Slack sends them.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Slack, address, blocks, time_of};
use crate::{
    chat::replies::{self, Reply},
    engine::{ControlError, Engine},
    session::{ApprovalId, Decision, Refusal},
};

/// Says whether to acknowledge the envelope. Whoever is refused is told why, and nobody else is.
pub async fn handle(envelope: &Value, slack: &Arc<Slack>, engine: &Engine) -> bool {
    let (payload, event) = (&envelope["payload"], &envelope["payload"]["event"]);
    let (result, mut whisper) = match envelope["type"].as_str() {
        Some("interactive") => {
            (click(payload, engine).await, json!({"channel": payload["channel"]["id"], "user": payload["user"]["id"]}))
        }
        Some("events_api") => {
            let whisper = json!({"channel": event["channel"], "user": event["user"], "thread_ts": event["thread_ts"]});
            (reply(event, engine).await, whisper)
        }
        _ => return true,
    };
    let Err(error) = result else { return true };
    whisper["text"] = json!(blocks::escape(&error.to_string()));
    let slack = slack.clone();
    tokio::spawn(async move { slack.call("chat.postEphemeral", &slack.config.bot_token, &whisper).await });
    !matches!(error, ControlError::Store(_))
}

fn person<'a>(user: &'a Value, engine: &'a Engine) -> Result<&'a str, &'a str> {
    let id = user.as_str().unwrap_or_default();
    let mut people = engine.catalog.config.people.iter();
    people.find(|(_, person)| person.slack.as_deref() == Some(id)).map(|(name, _)| name.as_str()).ok_or(id)
}

async fn click(payload: &Value, engine: &Engine) -> Result<(), ControlError> {
    let text = |key: &str| payload["actions"][0][key].as_str().unwrap_or_default();
    let approval = text("value").parse::<ApprovalId>().ok();
    let person = match person(&payload["user"]["id"], engine) {
        Ok(person) => person,
        Err(id) => {
            return Err(engine.refuse(id, "use a button", approval.as_ref(), Refusal::Stranger(id.into())).await);
        }
    };
    match (text("action_id"), approval, text("value").parse()) {
        (blocks::APPROVE, Some(approval), _) => engine.decide(&approval, person, Decision::Approve).await.map(drop),
        (blocks::REJECT, Some(approval), _) => {
            engine.decide(&approval, person, Decision::Reject { reason: None }).await.map(drop)
        }
        (blocks::TAKE_OVER, _, Ok(session)) => engine.take_over(&session, person).await,
        _ => Ok(()),
    }
}

async fn reply(event: &Value, engine: &Engine) -> Result<(), ControlError> {
    // An edit has a subtype, and a bot's message has `bot_id`: neither decides anything.
    let by_a_person =
        event["bot_id"].is_null() && (event["subtype"].is_null() || event["subtype"] == "thread_broadcast");
    let fields = ["channel", "thread_ts", "ts", "text"]
        .map(|key| event[key].as_str().filter(|_| by_a_person && event["type"] == "message"));
    let [Some(channel), Some(thread), Some(id), Some(text)] = fields else { return Ok(()) };
    let Some(written_at) = time_of(id) else { return Ok(()) };
    let text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    let reply =
        Reply { thread: address(channel, thread), id, written_at, person: person(&event["user"], engine), text: &text };
    replies::hear(engine, &reply).await
}
