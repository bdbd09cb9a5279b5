//! OpenAI's chat completions, and the many servers that copy them.

use serde_json::{Value, json};

use crate::session::{Call, Input, Request, Turn};

pub const PATH: &str = "chat/completions";

pub fn body(model: &str, request: &Request) -> Value {
    let mut messages = vec![json!({"role": "system", "content": request.opening.system})];
    for exchange in &request.history {
        messages.extend(input_messages(&exchange.0).chain([exchange.1.raw.clone()]));
    }
    messages.extend(input_messages(&request.input));
    let tools: Vec<_> =
        request.opening.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    json!({"model": model, "messages": messages, "tools": tools})
}

fn input_messages(input: &Input) -> impl Iterator<Item = Value> {
    let results =
        input.results.iter().map(|(id, result)| json!({"role": "tool", "tool_call_id": id, "content": result}));
    results.chain(input.message().map(|text| json!({"role": "user", "content": text})))
}

pub fn turn(answer: Value) -> Result<Turn, &'static str> {
    let choice = &answer["choices"][0];
    let message =
        Some(&choice["message"]).filter(|message| message.is_object()).ok_or("its answer is not a chat completion")?;
    let text = message["content"].as_str().or(message["refusal"].as_str()).unwrap_or_default();
    let call = |call: &Value| Call {
        id: call["id"].as_str().unwrap_or_default().into(),
        name: call["function"]["name"].as_str().unwrap_or_default().into(),
        arguments: match &call["function"]["arguments"] {
            Value::String(json) => json.clone(),
            object => object.to_string(),
        },
    };
    Ok(Turn {
        raw: message.clone(),
        text: text.rsplit("</think>").next().unwrap_or(text).trim().into(),
        calls: message["tool_calls"].as_array().into_iter().flatten().map(call).collect(),
        cut_short: choice["finish_reason"] == "length",
        tokens: answer["usage"]["total_tokens"].as_u64().unwrap_or(0),
    })
}
