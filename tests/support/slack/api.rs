//! The Web API's methods.

use std::time::Instant;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::message::Message;
use super::workspace::{File, Workspace};
use super::{APP_TOKEN, BOT_ID, BOT_TOKEN, BOT_USER, CHANNEL, Shared, TEAM, blocks};
use crate::support::json::{items, string};
use crate::support::server::{bearer_token, is_json};

const MAX_UPDATE_TEXT: usize = 4_000;
const MAX_POST_TEXT: usize = 40_000;

struct Refusal {
    error: &'static str,
    why: String,
}

fn refuse<T>(error: &'static str, why: impl ToString) -> Result<T, Refusal> {
    Err(Refusal { error, why: why.to_string() })
}

pub async fn handle(
    State(shared): State<Shared>,
    Path(method): Path<String>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let mut workspace = shared.lock().unwrap();
    workspace.requests.push(body.clone());
    if workspace.down {
        return (StatusCode::SERVICE_UNAVAILABLE, "Service Unavailable").into_response();
    }
    if method.starts_with("chat.") && workspace.calls_to_throttle > 0 {
        workspace.calls_to_throttle -= 1;
        let retry_after = [(header::RETRY_AFTER, workspace.retry_after_secs.to_string())];
        let body = Json(json!({"ok": false, "error": "ratelimited"}));
        return (StatusCode::TOO_MANY_REQUESTS, retry_after, body).into_response();
    }
    let answer = call(&mut workspace, &method, &headers, &body).unwrap_or_else(|Refusal { error, why }| {
        workspace.refusals.push(format!("{method}: {error} ({why})"));
        json!({"ok": false, "error": error, "response_metadata": {"messages": [format!("[ERROR] {why}")]}})
    });
    Json(answer).into_response()
}

type Method = fn(&mut Workspace, &Value) -> Result<Value, Refusal>;

fn call(workspace: &mut Workspace, name: &str, headers: &HeaderMap, body: &str) -> Result<Value, Refusal> {
    let (method, token): (Method, _) = match name {
        "auth.test" => (auth_test, BOT_TOKEN),
        "chat.postMessage" => (post_message, BOT_TOKEN),
        "chat.update" => (update, BOT_TOKEN),
        "chat.postEphemeral" => (post_ephemeral, BOT_TOKEN),
        "files.getUploadURLExternal" | "files.completeUploadExternal" if is_json(headers) => {
            return refuse("invalid_arguments", "it takes a form");
        }
        "files.getUploadURLExternal" => (begin_upload, BOT_TOKEN),
        "files.completeUploadExternal" => (complete_upload, BOT_TOKEN),
        "apps.connections.open" => (open_connection, APP_TOKEN),
        _ => return refuse("unknown_method", name),
    };
    match bearer_token(headers) {
        Some(given) if given == token => method(workspace, &arguments(headers, body)?),
        Some(BOT_TOKEN | APP_TOKEN) => refuse("not_allowed_token_type", "the method takes the other token"),
        Some(_) => refuse("invalid_auth", "unknown token"),
        None => refuse("not_authed", "no bearer token"),
    }
}

fn arguments(headers: &HeaderMap, body: &str) -> Result<Value, Refusal> {
    if body.is_empty() || !is_json(headers) {
        return Ok(url::form_urlencoded::parse(body.as_bytes()).collect());
    }
    match serde_json::from_str(body) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => refuse("json_not_object", "the body is not an object"),
        Err(error) => refuse("invalid_json", error),
    }
}

fn auth_test(_: &mut Workspace, _: &Value) -> Result<Value, Refusal> {
    Ok(json!({"ok": true, "team": "Lab", "team_id": TEAM, "user": "stanch", "user_id": BOT_USER, "bot_id": BOT_ID}))
}

fn open_connection(workspace: &mut Workspace, _: &Value) -> Result<Value, Refusal> {
    let ticket = workspace.sockets.issue_ticket();
    Ok(json!({"ok": true, "url": format!("{}/{ticket}", workspace.link_url)}))
}

fn post_message(workspace: &mut Workspace, arguments: &Value) -> Result<Value, Refusal> {
    let message = new_message(workspace, arguments)?;
    if flag(&arguments["unfurl_links"]) == Some(false) {
        workspace.never_unfurl.insert(message.ts.clone());
    }
    workspace.mentions_in_posts.extend(message.mentions(links_names(arguments)));
    publish(workspace, &message, arguments);
    workspace.echo(message.to_json());
    workspace.messages.push(message.clone());
    Ok(json!({"ok": true, "channel": CHANNEL, "ts": message.ts, "message": message.to_json()}))
}

fn begin_upload(workspace: &mut Workspace, arguments: &Value) -> Result<Value, Refusal> {
    let Some(length) = string(&arguments["length"]).parse().ok().filter(|_| !string(&arguments["filename"]).is_empty())
    else {
        return refuse("invalid_arguments", "it needs a filename and a length");
    };
    if workspace.may_not_upload {
        return refuse("missing_scope", "files:write");
    }
    let id = workspace.files.len();
    workspace.files.push(File { length, ..File::default() });
    let url = workspace.link_url.replace("ws:", "http:").replace("/link", "/upload");
    Ok(json!({"ok": true, "upload_url": format!("{url}/{id}"), "file_id": format!("F{id}")}))
}

pub async fn upload(State(shared): State<Shared>, Path(id): Path<usize>, bytes: axum::body::Bytes) -> StatusCode {
    let mut workspace = shared.lock().unwrap();
    let file = workspace.files.get_mut(id).filter(|file| file.length == bytes.len());
    file.map(|file| file.bytes = bytes.into()).map_or(StatusCode::BAD_REQUEST, |()| StatusCode::OK)
}

fn complete_upload(workspace: &mut Workspace, arguments: &Value) -> Result<Value, Refusal> {
    let listed: Value = serde_json::from_str(string(&arguments["files"])).unwrap_or_default();
    let is_a_thread = workspace.messages.iter().any(|message| arguments["thread_ts"] == message.ts);
    let file =
        string(&listed[0]["id"]).strip_prefix('F').and_then(|id| workspace.files.get_mut(id.parse::<usize>().ok()?));
    match file.filter(|file| !file.bytes.is_empty() && file.thread_ts.is_none()) {
        None => refuse("file_not_found", "it was not uploaded, or is already complete"),
        Some(_) if arguments["channel_id"] != CHANNEL || !is_a_thread => refuse("channel_not_found", "no such thread"),
        Some(file) => {
            (file.title, file.thread_ts) =
                (string(&listed[0]["title"]).into(), Some(string(&arguments["thread_ts"]).into()));
            Ok(json!({"ok": true}))
        }
    }
}

fn post_ephemeral(workspace: &mut Workspace, arguments: &Value) -> Result<Value, Refusal> {
    let message = new_message(workspace, arguments)?;
    let user = string(&arguments["user"]);
    if !user.starts_with(['U', 'W']) {
        return refuse("user_not_found", format!("{user:?} is not a user's id"));
    }
    workspace.ephemerals.push((user.to_owned(), message.all_text()));
    Ok(json!({"ok": true, "message_ts": message.ts}))
}

fn update(workspace: &mut Workspace, arguments: &Value) -> Result<Value, Refusal> {
    check_channel(arguments)?;
    let Some(index) = workspace.messages.iter().position(|message| arguments["ts"] == message.ts) else {
        return refuse("message_not_found", format!("no message has the ts {}", arguments["ts"]));
    };
    let (text, blocks) = content(arguments, MAX_UPDATE_TEXT)?;
    let previous = workspace.messages[index].clone();
    let has_rich_text = |blocks: &Value| items(blocks).any(|block| block["type"] == "rich_text");
    if has_rich_text(&previous.blocks) && !has_rich_text(&blocks) {
        return refuse("block_mismatch", "rich_text blocks cannot be replaced by other kinds");
    }

    let text = if arguments["text"].is_null() { previous.text.clone() } else { text };
    let message = Message { text, blocks, edits: previous.edits + 1, ..previous.clone() };
    publish(workspace, &message, arguments);
    let edited_at = workspace.next_ts();
    workspace.echo(json!({
        "type": "message",
        "subtype": "message_changed",
        "hidden": true,
        "ts": edited_at,
        "message": message.to_json(),
        "previous_message": previous.to_json(),
    }));
    workspace.messages[index] = message.clone();
    Ok(json!({"ok": true, "channel": CHANNEL, "ts": message.ts, "text": message.text, "message": message.to_json()}))
}

fn new_message(workspace: &mut Workspace, arguments: &Value) -> Result<Message, Refusal> {
    check_channel(arguments)?;
    let (text, blocks) = content(arguments, MAX_POST_TEXT)?;
    let thread_ts = match &arguments["thread_ts"] {
        Value::Null => None,
        ts => match workspace.messages.iter().find(|message| *ts == message.ts && message.thread_ts.is_none()) {
            Some(parent) => Some(parent.ts.clone()),
            None => return refuse("thread_not_found", format!("no thread starts at {ts}")),
        },
    };
    Ok(Message { ts: workspace.next_ts(), thread_ts, text, blocks, edits: 0, posted_at: Instant::now() })
}

/// Records what showing the message in the channel sets off.
fn publish(workspace: &mut Workspace, message: &Message, arguments: &Value) {
    workspace.mentions.extend(message.mentions(links_names(arguments)));
    if message.has_url() && !workspace.never_unfurl.contains(&message.ts) {
        workspace.unfurled.push(message.clone());
    }
}

fn check_channel(arguments: &Value) -> Result<(), Refusal> {
    if arguments["channel"] == CHANNEL { Ok(()) } else { refuse("channel_not_found", &arguments["channel"]) }
}

/// The checked text and blocks of a post or an update.
fn content(arguments: &Value, max_text: usize) -> Result<(String, Value), Refusal> {
    let blocks = match &arguments["blocks"] {
        Value::Null => json!([]),
        Value::String(encoded) => serde_json::from_str(encoded).unwrap_or_default(),
        blocks => blocks.clone(),
    };
    if !blocks.is_array() {
        return refuse("invalid_blocks_format", "blocks is not an array");
    }
    blocks::check(&blocks).or_else(|why| refuse("invalid_blocks", why))?;
    // Slack does not say what it counts towards this total. The whole JSON is the cautious reading.
    let total = blocks.to_string().chars().count();
    if total > blocks::MAX_TOTAL {
        return refuse("msg_blocks_too_long", format!("the blocks' JSON has {total} characters"));
    }

    let text = string(&arguments["text"]);
    if text.is_empty() && items(&blocks).next().is_none() {
        return refuse("no_text", "neither text nor blocks");
    }
    if text.chars().count() > max_text {
        return refuse("msg_too_long", format!("text has over {max_text} characters"));
    }
    Ok((text.to_owned(), blocks))
}

/// Whether bare names in `text` become mentions.
fn links_names(arguments: &Value) -> bool {
    flag(&arguments["link_names"]) == Some(true) || arguments["parse"] == "full"
}

/// A boolean, in any of the spellings of JSON and forms.
fn flag(value: &Value) -> Option<bool> {
    match value.to_string().trim_matches('"') {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}
