//! Clicks and replies, as Slack sends them.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use super::{Slack, address, blocks, time_of};
use crate::{
    catalog::Config,
    chat::replies::{self, Reply},
    engine::{ControlError, Engine, Pick},
    session::{ApprovalId, Decision, Refusal, Teaching},
    text::fixed_regex,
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

fn person<'a>(user: &'a Value, config: &'a Config) -> Result<&'a str, &'a str> {
    let id = user.as_str().unwrap_or_default();
    let mut people = config.people.iter();
    people.find(|(_, person)| person.slack.as_deref() == Some(id)).map(|(name, _)| name.as_str()).ok_or(id)
}

async fn click(payload: &Value, engine: &Engine) -> Result<(), ControlError> {
    let text = |key: &str| payload["actions"][0][key].as_str().unwrap_or_default();
    // Slack reports a click on a link too.
    if [blocks::OPEN, blocks::OPEN_LAST].contains(&text("action_id")) {
        return Ok(());
    }
    let approval = text("value").parse::<ApprovalId>().ok();
    let catalog = engine.catalog();
    let person = match person(&payload["user"]["id"], &catalog.config) {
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
        (blocks::INVESTIGATE, _, Ok(session)) => engine.investigate(&session, person).await.map(drop),
        (action @ (blocks::RIGHT | blocks::WRONG), _, Ok(session)) => {
            let teaching = if action == blocks::RIGHT { Teaching::Right } else { Teaching::Wrong { cause: None } };
            engine
                .teach(&session, person, teaching, Some(text("action_ts")).filter(|at| !at.is_empty()))
                .await
                .map(drop)
        }
        (blocks::SILENCE, _, Ok(session)) => engine.silence(&session, person, None).await.map(drop),
        (blocks::START_MORE, ..) => {
            engine.start_held(person, Pick::More(text("value").to_owned().into())).await.map(drop)
        }
        (blocks::START_ONE, ..) => {
            let alert = payload["actions"][0]["selected_option"]["value"].as_str().unwrap_or_default();
            engine.start_held(person, Pick::Alert(alert.to_owned().into())).await.map(drop)
        }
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
    // Slack makes a link of whatever looks like a host's name.
    static LINK: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"<https?://[^|<>]*\|([^<>]*)>"));
    let catalog = engine.catalog();
    let text = LINK.replace_all(text, "$1").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    let reply = Reply {
        thread: address(channel, thread),
        id,
        written_at,
        person: person(&event["user"], &catalog.config),
        text: &text,
    };
    replies::hear(engine, &reply).await
}
