//! Block Kit's rules. Kinds of block and element that are not checked here are refused.

use std::collections::HashSet;

use serde_json::Value;

use crate::support::json::{items, string};

pub const MAX_TOTAL: usize = 13_000;
const MAX_BLOCKS: usize = 50;
const MAX_ID: usize = 255;
const UNLIMITED: usize = usize::MAX;

/// On failure, says where and why.
type Checked = Result<(), String>;

pub fn check(blocks: &Value) -> Checked {
    require(items(blocks).count() <= MAX_BLOCKS, &format!("over the limit of {MAX_BLOCKS}"))
        .and_then(|()| unique(blocks, "block_id"))
        .and_then(|()| each(blocks, block))
        .map_err(|why| format!("blocks{why}"))
}

fn block(block: &Value) -> Checked {
    optional(block, "block_id", |id| length(id, MAX_ID))?;
    match string(&block["type"]) {
        "divider" => only(block, &["block_id"]),
        "header" => {
            only(block, &["block_id", "text"])?;
            field(block, "text", |text| plain_text(text, 150))
        }
        "section" => {
            only(block, &["block_id", "text", "fields", "accessory", "expand"])?;
            require(block.get("text").or(block.get("fields")).is_some(), "a section needs text or fields")?;
            optional(block, "text", |text| text_object(text, 3_000))?;
            optional(block, "fields", |fields| list(fields, 10, |text| text_object(text, 2_000)))?;
            optional(block, "accessory", button)
        }
        "context" => {
            only(block, &["block_id", "elements"])?;
            field(block, "elements", |elements| list(elements, 10, |text| text_object(text, 3_000)))
        }
        "actions" => {
            only(block, &["block_id", "elements"])?;
            field(block, "elements", |elements| list(elements, 25, control).and(unique(elements, "action_id")))
        }
        "markdown" => {
            only(block, &["block_id", "text"])?;
            field(block, "text", |text| length(text, 12_000))
        }
        "rich_text" => {
            only(block, &["block_id", "elements"])?;
            field(block, "elements", |elements| list(elements, UNLIMITED, rich_text_part))
        }
        _ => unsupported(block),
    }
}

fn control(element: &Value) -> Checked {
    if element["type"] != "static_select" {
        return button(element);
    }
    only(element, &["action_id", "placeholder", "options"])?;
    optional(element, "action_id", |id| length(id, MAX_ID))?;
    optional(element, "placeholder", |text| plain_text(text, 150))?;
    let option = |option: &Value| {
        field(option, "text", |text| plain_text(text, 75)).and(field(option, "value", |value| length(value, 75)))
    };
    field(element, "options", |options| list(options, 100, option).and(unique(options, "value")))
}

fn button(button: &Value) -> Checked {
    if button["type"] != "button" {
        return unsupported(button);
    }
    only(button, &["text", "action_id", "value", "url", "style", "confirm", "accessibility_label"])?;
    field(button, "text", |text| plain_text(text, 75))?;
    optional(button, "action_id", |id| length(id, MAX_ID))?;
    optional(button, "value", |value| length(value, 2_000))?;
    optional(button, "url", |url| length(url, 3_000))?;
    optional(button, "accessibility_label", |label| length(label, 75))?;
    optional(button, "style", |style| one_of(style, &["primary", "danger"]))?;
    optional(button, "confirm", |dialog| {
        field(dialog, "title", |text| plain_text(text, 100))?;
        field(dialog, "text", |text| text_object(text, 300))?;
        field(dialog, "confirm", |text| plain_text(text, 30))?;
        field(dialog, "deny", |text| plain_text(text, 30))
    })
}

fn rich_text_part(part: &Value) -> Checked {
    match string(&part["type"]) {
        "rich_text_section" => only(part, &["elements"])?,
        "rich_text_preformatted" => only(part, &["elements", "border", "language"])?,
        "rich_text_quote" => only(part, &["elements", "border"])?,
        "rich_text_list" => {
            only(part, &["elements", "style", "indent", "offset", "border"])?;
            field(part, "style", |style| one_of(style, &["bullet", "ordered"]))?;
            let item = |item: &Value| one_of(&item["type"], &["rich_text_section"]).and(rich_text_part(item));
            return field(part, "elements", |elements| list(elements, UNLIMITED, item));
        }
        _ => return unsupported(part),
    }
    field(part, "elements", |elements| list(elements, UNLIMITED, rich_text_element))
}

fn rich_text_element(element: &Value) -> Checked {
    let (needed, allowed): (_, &[&str]) = match string(&element["type"]) {
        "text" => ("text", &["text", "style"]),
        "link" => ("url", &["url", "text", "unsafe", "style"]),
        "emoji" => ("name", &["name", "unicode"]),
        "user" => ("user_id", &["user_id", "style"]),
        "usergroup" => ("usergroup_id", &["usergroup_id", "style"]),
        "channel" => ("channel_id", &["channel_id", "style"]),
        "broadcast" => {
            field(element, "range", |range| one_of(range, &["here", "channel", "everyone"]))?;
            ("range", &["range", "style"])
        }
        "date" => {
            field(element, "timestamp", |time| require(time.is_i64(), "must be an integer"))?;
            ("format", &["timestamp", "format", "url", "fallback", "style"])
        }
        _ => return unsupported(element),
    };
    only(element, allowed)?;
    optional(element, "style", |style| require(style.is_object(), "must be an object"))?;
    field(element, needed, |value| length(value, UNLIMITED))
}

fn plain_text(text: &Value, max: usize) -> Checked {
    require(text["type"] == "plain_text", "must be a plain_text object")?;
    text_object(text, max)
}

fn text_object(text: &Value, max: usize) -> Checked {
    match string(&text["type"]) {
        "plain_text" => only(text, &["text", "emoji"])?,
        "mrkdwn" => only(text, &["text", "verbatim"])?,
        _ => return unsupported(text),
    }
    field(text, "text", |text| length(text, max))
}

fn require(holds: bool, why: &str) -> Checked {
    if holds { Ok(()) } else { Err(format!(": {why}")) }
}

fn unsupported(object: &Value) -> Checked {
    Err(format!(": unsupported type {}", object["type"]))
}

fn length(text: &Value, max: usize) -> Checked {
    let count = string(text).chars().count();
    require(count > 0, "must be a string that is not empty")?;
    require(count <= max, &format!("{count} characters, over the limit of {max}"))
}

fn one_of(value: &Value, choices: &[&str]) -> Checked {
    require(choices.contains(&string(value)), &format!("must be one of {choices:?}"))
}

/// Slack refuses keys that it does not know.
fn only(object: &Value, allowed: &[&str]) -> Checked {
    let mut keys = object.as_object().into_iter().flat_map(|object| object.keys());
    keys.try_for_each(|key| require(key == "type" || allowed.contains(&key.as_str()), &format!("unknown key {key}")))
}

fn unique(objects: &Value, key: &str) -> Checked {
    let mut seen = HashSet::new();
    let mut ids = items(objects).filter_map(|object| object[key].as_str());
    ids.try_for_each(|id| require(seen.insert(id), &format!("{key} {id:?} is used twice")))
}

fn field(object: &Value, key: &str, check: impl Fn(&Value) -> Checked) -> Checked {
    check(&object[key]).map_err(|why| format!("/{key}{why}"))
}

/// A key may be left out, but may not be `null`.
fn optional(object: &Value, key: &str, check: impl Fn(&Value) -> Checked) -> Checked {
    if object.get(key).is_some() { field(object, key, check) } else { Ok(()) }
}

fn list(array: &Value, max: usize, check: impl Fn(&Value) -> Checked) -> Checked {
    let count = items(array).count();
    require(count > 0, "must be an array that is not empty")?;
    require(count <= max, &format!("{count} items, over the limit of {max}"))?;
    each(array, check)
}

fn each(array: &Value, check: impl Fn(&Value) -> Checked) -> Checked {
    items(array).enumerate().try_for_each(|(index, item)| check(item).map_err(|why| format!("/{index}{why}")))
}
