//! A message of the app, and what its readers get from it.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;
use serde_json::{Value, json};

use super::{APP, BOT_ID, BOT_USER};
use crate::support::json::{items, string};

static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<(@[UW]\w+|!(?:here|channel|everyone|group|subteam\^\w+))(?:\|[^>]*)?>").unwrap());
static BARE_MENTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\B@(here|channel|everyone)\b").unwrap());

#[derive(Clone, Debug)]
pub struct Message {
    pub ts: String,
    pub thread_ts: Option<String>,
    /// As it was sent: still escaped.
    pub text: String,
    /// Always an array.
    pub blocks: Value,
    pub edits: usize,
    pub posted_at: Instant,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Button {
    pub action_id: String,
    /// Empty if the button has none.
    pub value: String,
}

impl Message {
    /// The fallback text and then every piece of text in the blocks, one to a line, with entities unescaped.
    /// Markup stays, and a mention reads `<@U…>` however it was written.
    pub fn all_text(&self) -> String {
        let mut lines = vec![unescape(&self.text)];
        for node in nodes(&self.blocks) {
            match string(&node["type"]) {
                "plain_text" | "mrkdwn" | "markdown" => lines.push(unescape(string(&node["text"]))),
                "rich_text_section" | "rich_text_preformatted" | "rich_text_quote" => {
                    lines.push(items(&node["elements"]).map(rich_text).collect());
                }
                _ => {}
            }
        }
        lines.retain(|line| !line.is_empty());
        lines.join("\n")
    }

    pub fn button(&self, label: &str) -> Option<Button> {
        self.find_button(label).map(|(_, button)| button)
    }

    /// A button and the id of its block. Slack makes up the ids that the app leaves out.
    pub(super) fn find_button(&self, label: &str) -> Option<(String, Button)> {
        items(&self.blocks).enumerate().find_map(|(index, block)| {
            let is_wanted = |node: &&Value| node["type"] == "button" && node["text"]["text"] == label;
            let button = nodes(block).into_iter().find(is_wanted)?;
            let id = |given: &Value| given.as_str().map_or_else(|| format!("auto{index}"), str::to_owned);
            let value = string(&button["value"]).to_owned();
            Some((id(&block["block_id"]), Button { action_id: id(&button["action_id"]), value }))
        })
    }

    /// The action that choosing `label` from a menu sends.
    pub(super) fn choice(&self, label: &str) -> Option<Value> {
        let menu = nodes(&self.blocks).into_iter().find(|node| node["type"] == "static_select")?;
        let option = items(&menu["options"]).find(|option| option["text"]["text"] == label)?;
        Some(
            json!({"type": "static_select", "action_id": menu["action_id"], "block_id": "auto", "selected_option": option}),
        )
    }

    pub(super) fn mentions(&self, link_names: bool) -> BTreeSet<String> {
        let mut found = mentions_in(&self.text, link_names);
        for node in nodes(&self.blocks) {
            match string(&node["type"]) {
                "mrkdwn" | "markdown" => found.extend(mentions_in(string(&node["text"]), node["verbatim"] != true)),
                "user" | "usergroup" | "broadcast" => found.extend([rich_text(node)]),
                _ => {}
            }
        }
        found
    }

    pub(super) fn has_url(&self) -> bool {
        let text = self.all_text();
        text.contains("http://")
            || text.contains("https://")
            || nodes(&self.blocks).iter().any(|node| node["type"] == "link")
    }

    /// The message as it appears in answers and events.
    pub(super) fn to_json(&self) -> Value {
        let mut message = json!({
            "type": "message",
            "user": BOT_USER,
            "bot_id": BOT_ID,
            "app_id": APP,
            "ts": self.ts,
            "text": self.text,
            "blocks": self.blocks,
        });
        if let Some(thread_ts) = &self.thread_ts {
            message["thread_ts"] = json!(thread_ts);
        }
        message
    }
}

/// Every object within a value, each before those that it holds.
fn nodes(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(array) => array.iter().flat_map(nodes).collect(),
        Value::Object(object) => std::iter::once(value).chain(object.values().flat_map(nodes)).collect(),
        _ => Vec::new(),
    }
}

/// Rich text is literal: an entity in it is shown as it is.
fn rich_text(element: &Value) -> String {
    let get = |key: &str| string(&element[key]);
    match get("type") {
        "user" => format!("<@{}>", get("user_id")),
        "usergroup" => format!("<!subteam^{}>", get("usergroup_id")),
        "broadcast" => format!("<!{}>", get("range")),
        "channel" => format!("<#{}>", get("channel_id")),
        "emoji" => format!(":{}:", get("name")),
        "date" => get("fallback").to_owned(),
        "link" if get("text").is_empty() => get("url").to_owned(),
        _ => get("text").to_owned(),
    }
}

fn mentions_in(mrkdwn: &str, bare_too: bool) -> BTreeSet<String> {
    let mut found: BTreeSet<_> = MENTION.captures_iter(mrkdwn).map(|mention| format!("<{}>", &mention[1])).collect();
    if bare_too {
        found.extend(BARE_MENTION.captures_iter(mrkdwn).map(|mention| format!("<!{}>", &mention[1])));
    }
    found
}

fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
