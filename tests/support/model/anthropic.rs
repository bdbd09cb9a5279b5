//! Anthropic's Messages API, on a model whose thinking is bound to all that came before it.

use serde_json::{Value, json};

use super::checks::{ApiError, check_answered, check_tool, invalid, only};
use super::{Api, Request, Turn, usage};
use crate::support::json::{items, string};

pub const API: Api = Api { check, answer, error };

fn check(Request { body, headers, .. }: &Request, sent: &[(Value, Value)]) -> Result<(), ApiError> {
    only(body, &["model", "max_tokens", "system", "messages", "tools", "cache_control", "thinking", "output_config"])?;
    if headers.get("anthropic-version").is_none_or(|version| version != "2023-06-01") {
        return invalid("anthropic-version", None, "this header is required");
    } else if body["max_tokens"].as_u64().is_none_or(|most| !(1..=21_300).contains(&most)) {
        return invalid("max_tokens", None, "it is required, and a large one needs streaming");
    } else if body.to_string().matches(r#""cache_control":"#).count() > 4 {
        return invalid("cache_control", None, "at most four blocks may have it");
    }
    items(&body["tools"]).try_for_each(|tool| check_tool(&tool["name"], &tool["input_schema"], false))?;
    let (messages, mut unanswered) = (Vec::from_iter(items(&body["messages"])), Vec::new());
    for (index, message) in messages.iter().enumerate() {
        let (at, blocks) = (format!("messages.{index}"), &message["content"]);
        if items(blocks).next().is_none()
            || items(blocks).any(|block| block["type"] == "text" && string(&block["text"]).is_empty())
        {
            return invalid(&at, None, "content may not be empty");
        } else if message["role"] == "assistant" {
            let is_bound_here = |(turn, asked): &(Value, Value)| {
                turn == blocks
                    && ["system", "tools"].iter().all(|key| asked[key] == body[key])
                    && items(&asked["messages"]).eq(messages[..index].iter().copied())
            };
            let is_paused = blocks[0]["signature"] == "paused";
            if !sent.iter().any(is_bound_here) {
                return invalid(&at, None, "its thinking is bound to a different conversation");
            } else if index + 1 == messages.len() && !is_paused {
                return invalid(&at, None, "the last message must be the user's");
            }
            check_answered(&at, &unanswered)?;
            unanswered =
                items(blocks).filter(|block| block["type"] == "tool_use").map(|block| string(&block["id"])).collect();
        } else {
            let results: Vec<_> = items(blocks).map_while(|block| block["tool_use_id"].as_str()).collect();
            if message["role"] != "user"
                || results != std::mem::take(&mut unanswered)
                || items(blocks).skip(results.len()).any(|block| block["type"] != "text")
            {
                return invalid(&at, None, "one user message must start with a result for each call");
            }
        }
    }
    Ok(())
}

fn answer(turn: &Turn, request: &Request) -> (Value, Value) {
    let number = request.turn();
    let signature = if turn.finish_reason == "pause_turn" { "paused".into() } else { format!("signed {number}") };
    let text = turn.text.iter().filter(|text| !text.is_empty()).map(|text| json!({"type": "text", "text": text}));
    let calls = turn.calls.iter().enumerate().map(|(index, (name, arguments))| {
        let input = serde_json::from_str(arguments).ok().filter(Value::is_object).unwrap_or(json!({}));
        json!({"type": "tool_use", "id": format!("toolu_{number}_{index}"), "name": name, "input": input})
    });
    let content: Value = [json!({"type": "thinking", "thinking": "", "signature": signature})]
        .into_iter()
        .chain(text)
        .chain(calls)
        .collect();
    let stop_reason = match turn.finish_reason {
        "stop" => "end_turn",
        "tool_calls" => "tool_use",
        "length" => "max_tokens",
        "content_filter" => "refusal",
        other => other,
    };
    let (input, cached, output) = usage(request, &content);
    let cached = if request.body["cache_control"].is_null() { 0 } else { cached };
    let answer = json!({
        "type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason,
        "usage": {"input_tokens": input - cached, "cache_read_input_tokens": cached, "cache_creation_input_tokens": 0, "output_tokens": output},
    });
    (content, answer)
}

fn error(error: &ApiError) -> Value {
    let kind = match (error.status, error.code.as_deref()) {
        (_, Some("insufficient_quota")) => "billing_error",
        (401, _) => "authentication_error",
        (429, _) => "rate_limit_error",
        (529, _) => "overloaded_error",
        (500.., _) => "api_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": error.message}, "request_id": "req_1"})
}
