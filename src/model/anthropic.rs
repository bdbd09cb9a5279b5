//! Anthropic's Messages API.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Api, items, number, spoken, string};
use crate::{
    catalog::{Secret, config},
    session::{Call, Input, Request, Turn, TurnEnd, Usage},
};

pub const API: Api = Api { path: "messages", body, turn };

/// It is required, and includes the model's thinking.
const MAX_TOKENS: u32 = 8192;

pub fn sign(request: RequestBuilder, key: Option<&Secret>) -> RequestBuilder {
    key.into_iter().fold(request.header("anthropic-version", "2023-06-01"), |request, key| {
        request.header("x-api-key", key.expose())
    })
}

fn body(config: &config::Model, Request { opening, history, input }: &Request) -> Value {
    let mut messages = Vec::new();
    for exchange in history {
        messages.extend(
            user_message(&exchange.0).into_iter().chain([json!({"role": "assistant", "content": exchange.1.raw})]),
        );
    }
    messages.extend(user_message(input));
    let tools = opening
        .tools
        .iter()
        .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}));
    let mut body = json!({
        "model": config.name, "max_tokens": MAX_TOKENS.min(config.context.get() / 4),
        "system": [{"type": "text", "text": opening.system}], "tools": tools.collect::<Value>(), "messages": messages,
    });
    if config.cache {
        // At the top, it marks the last block, so no earlier message has to change.
        body["cache_control"] = json!({"type": "ephemeral"});
        body["system"][0]["cache_control"] = json!({"type": "ephemeral"});
    }
    body
}

/// Results come first. There is none after a turn that was only paused.
fn user_message(input: &Input) -> Option<Value> {
    let results = input.results.iter().map(|result| {
        json!({"type": "tool_result", "tool_use_id": result.call, "content": result.text, "is_error": result.is_error})
    });
    let blocks: Vec<_> = results.chain(input.message().map(|text| json!({"type": "text", "text": text}))).collect();
    (!blocks.is_empty()).then(|| json!({"role": "user", "content": blocks}))
}

fn turn(answer: &Value) -> Option<Turn> {
    let (content, usage) = (Some(&answer["content"]).filter(|content| content.is_array())?, &answer["usage"]);
    let of_type = |kind: &'static str| items(content).filter(move |block| block["type"] == kind);
    let call = |call: &Value| Call {
        id: string(&call["id"]),
        name: string(&call["name"]),
        arguments: super::arguments(&call["input"]),
    };
    let (cache_read, cache_write) =
        (number(&usage["cache_read_input_tokens"]), number(&usage["cache_creation_input_tokens"]));
    Some(Turn {
        raw: content.clone(),
        text: spoken(&of_type("text").map(|block| string(&block["text"])).collect::<String>()),
        calls: of_type("tool_use").map(call).collect(),
        end: match answer["stop_reason"].as_str() {
            Some("refusal") => TurnEnd::Refused,
            Some("max_tokens" | "model_context_window_exceeded") => TurnEnd::CutShort,
            Some("pause_turn") => TurnEnd::Paused,
            _ => TurnEnd::Whole,
        },
        usage: Usage {
            input: number(&usage["input_tokens"]).saturating_add(cache_read).saturating_add(cache_write),
            output: number(&usage["output_tokens"]),
            cache_read,
            cache_write,
            cost: None,
        },
    })
}
