//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::checks::{ApiError, check_answered, check_tool, invalid, only};
use super::{Api, Request, Turn, openai_error, usage};
use crate::support::json::{items, string};

pub const API: Api = Api { check, answer, error: openai_error };

fn check(Request { body, .. }: &Request, sent: &[(Value, Value)]) -> Result<(), ApiError> {
    only(
        body,
        &[
            "model",
            "instructions",
            "input",
            "tools",
            "store",
            "include",
            "prompt_cache_key",
            "reasoning",
            "max_output_tokens",
        ],
    )?;
    items(&body["tools"])
        .try_for_each(|tool| check_tool(&tool["name"], &tool["parameters"], tool["strict"] != false))?;
    let (mut rest, mut unanswered) = (body["input"].as_array().map_or(&[][..], Vec::as_slice), Vec::new());
    while let Some(item) = rest.first() {
        let mut taken = 1;
        if item["type"] == "function_call_output" {
            match unanswered.iter().position(|id| item["call_id"] == *id) {
                Some(position) => _ = unanswered.remove(position),
                None => return invalid("input", None, "no tool call was found for this output"),
            }
        } else if item["role"] == "user" {
            check_answered("input", &unanswered)?;
        } else {
            check_answered("input", &unanswered)?;
            let Some(turn) = sent.iter().filter_map(|(turn, _)| turn.as_array()).find(|turn| rest.starts_with(turn))
            else {
                return invalid("input", None, "a turn's items must all come back, unchanged and in order");
            };
            if body["store"] == false && item["encrypted_content"].is_null() {
                return invalid("input", None, "the reasoning item was not stored, and has no encrypted content");
            }
            (taken, unanswered) = (turn.len(), turn.iter().filter_map(|item| item["call_id"].as_str()).collect());
        }
        rest = &rest[taken..];
    }
    check_answered("input", &unanswered)
}

fn answer(turn: &Turn, request: &Request) -> (Value, Value) {
    let number = request.turn();
    let encrypted = items(&request.body["include"])
        .any(|name| string(name) == "reasoning.encrypted_content")
        .then(|| format!("sealed {number}"));
    let reasoning =
        json!({"type": "reasoning", "id": format!("rs_{number}"), "summary": [], "encrypted_content": encrypted});
    let message = turn.text.iter().map(
        |text| json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}),
    );
    let calls = turn.calls.iter().enumerate().map(|(index, (name, arguments))| {
        json!({"type": "function_call", "id": format!("fc_{number}_{index}"), "call_id": format!("call_{number}_{index}"), "name": name, "arguments": arguments})
    });
    let output: Value = [reasoning].into_iter().chain(message).chain(calls).collect();
    let incomplete = match turn.finish_reason {
        "length" => Some(json!({"reason": "max_output_tokens"})),
        "content_filter" => Some(json!({"reason": "content_filter"})),
        _ => None,
    };
    let (input, cached, written) = usage(request, &output);
    let answer = json!({
        "object": "response", "status": if incomplete.is_some() { "incomplete" } else { "completed" }, "incomplete_details": incomplete,
        "error": null, "output": output,
        "usage": {"input_tokens": input, "output_tokens": written, "input_tokens_details": {"cached_tokens": cached}},
    });
    (output, answer)
}
