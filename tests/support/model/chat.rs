//! Chat completions, with the rules of OpenAI, DeepSeek and Gemini together.

use serde_json::{Value, json};

use super::checks::{ApiError, check_answered, check_tool, invalid, only};
use super::{Api, Request, Turn, openai_error, usage};
use crate::support::json::{items, string};

pub const API: Api = Api { check, answer, error: openai_error };

fn check(Request { body, .. }: &Request, sent: &[(Value, Value)]) -> Result<(), ApiError> {
    only(body, &["model", "messages", "tools", "reasoning_effort", "max_completion_tokens"])?;
    if body["model"] == "needs-no-effort" && body["reasoning_effort"] != "none" {
        return invalid("reasoning_effort", None, "function tools need it to be 'none' here");
    } else if body["tools"] == json!([]) || items(&body["tools"]).any(|tool| tool["type"] != "function") {
        return invalid("tools", Some("invalid_value"), "expected at least one, each of type 'function'");
    }
    items(&body["tools"])
        .map(|tool| &tool["function"])
        .try_for_each(|tool| check_tool(&tool["name"], &tool["parameters"], tool["strict"] == true))?;
    check_messages(&body["messages"], sent)
}

fn check_messages(messages: &Value, sent: &[(Value, Value)]) -> Result<(), ApiError> {
    if items(messages).next().is_none() {
        return invalid("messages", Some("empty_array"), "expected at least one message");
    }
    let mut unanswered: Vec<&str> = Vec::new();
    for (index, message) in items(messages).enumerate() {
        let (at, role) = (format!("messages[{index}]"), string(&message["role"]));
        if role != "tool" {
            check_answered(&at, &unanswered)?;
        }
        match role {
            "assistant" if sent.iter().any(|(turn, _)| turn == message) => {
                unanswered = items(&message["tool_calls"]).map(|call| string(&call["id"])).collect();
                continue;
            }
            "assistant" => return invalid(&at, None, "an assistant turn must be replayed exactly as it was sent"),
            "tool" => match unanswered.iter().position(|id| message["tool_call_id"] == *id) {
                Some(position) => _ = unanswered.remove(position),
                None => return invalid(&at, None, "a tool result must answer an open call of the turn before it"),
            },
            "system" | "developer" | "user" => {}
            _ => return invalid(&format!("{at}.role"), Some("invalid_value"), "unknown role"),
        }
        if !message["content"].is_string() && !message["content"].is_array() {
            return invalid(&format!("{at}.content"), Some("invalid_type"), "expected a string or an array of parts");
        }
    }
    check_answered("messages", &unanswered)
}

/// DeepSeek needs its `reasoning_content` back, and Gemini its signature.
fn answer(turn: &Turn, request: &Request) -> (Value, Value) {
    let number = request.turn();
    let mut message = json!({"role": "assistant", "content": turn.text, "refusal": null, "reasoning_content": format!("thought {number}")});
    if !turn.calls.is_empty() {
        let calls = turn.calls.iter().enumerate().map(|(index, (name, arguments))| {
            json!({
                "id": format!("call_{number}_{index}"), "type": "function", "function": {"name": name, "arguments": arguments},
                "extra_content": {"google": {"thought_signature": format!("signed {number}")}},
            })
        });
        message["tool_calls"] = calls.collect();
    }
    let (input, cached, output) = usage(request, &message);
    let answer = json!({
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "logprobs": null, "finish_reason": turn.finish_reason}],
        "usage": {"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output, "prompt_tokens_details": {"cached_tokens": cached}},
    });
    (message, answer)
}
