//! OpenAI's chat completions, and the many servers that copy them. They cache an unchanged prefix unasked.

use serde_json::{Value, json};

use super::{Api, arguments, items, number, spoken, string};
use crate::{
    catalog::config,
    session::{Call, Input, Request, Turn, TurnEnd, Usage},
};

pub const API: Api = Api { path: "chat/completions", body, turn };

fn body(config: &config::Model, request: &Request) -> Value {
    let mut messages = vec![json!({"role": "system", "content": request.opening.system})];
    for exchange in &request.history {
        messages.extend(input_messages(&exchange.0).chain([exchange.1.raw.clone()]));
    }
    messages.extend(input_messages(&request.input));
    let tools: Vec<_> =
        request.opening.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    json!({"model": config.name, "messages": messages, "tools": tools})
}

fn input_messages(input: &Input) -> impl Iterator<Item = Value> {
    let results =
        input.results.iter().map(|result| json!({"role": "tool", "tool_call_id": result.call, "content": result.text}));
    results.chain(input.message().map(|text| json!({"role": "user", "content": text})))
}

fn turn(answer: &Value) -> Option<Turn> {
    let (choice, usage) = (&answer["choices"][0], &answer["usage"]);
    let message = Some(&choice["message"]).filter(|message| message.is_object())?;
    let call = |call: &Value| Call {
        id: string(&call["id"]),
        name: string(&call["function"]["name"]),
        arguments: arguments(&call["function"]["arguments"]),
    };
    let parts: String =
        items(&message["content"]).filter(|part| part["type"] == "text").map(|part| string(&part["text"])).collect();
    let input = number(&usage["prompt_tokens"]);
    Some(Turn {
        raw: message.clone(),
        text: spoken(message["content"].as_str().unwrap_or(&parts)),
        calls: items(&message["tool_calls"]).map(call).collect(),
        end: match choice["finish_reason"].as_str() {
            _ if !string(&message["refusal"]).is_empty() => TurnEnd::Refused,
            Some("content_filter") => TurnEnd::Refused,
            Some("length") => TurnEnd::CutShort,
            _ => TurnEnd::Whole,
        },
        usage: Usage {
            input,
            // Gemini counts its thinking only in the total.
            output: number(&usage["completion_tokens"]).max(number(&usage["total_tokens"]).saturating_sub(input)),
            cache_read: number(&usage["prompt_tokens_details"]["cached_tokens"])
                .max(number(&usage["prompt_cache_hit_tokens"])),
            cache_write: number(&usage["prompt_tokens_details"]["cache_write_tokens"]),
            cost: None,
        },
    })
}
