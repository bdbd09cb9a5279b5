//! OpenAI's Responses API, with nothing stored at the provider: the model's reasoning comes back encrypted.

use serde_json::{Value, json};

use super::{Api, arguments, items, number, spoken, string};
use crate::{
    catalog::config,
    session::{Call, Input, Request, Turn, TurnEnd, Usage},
    text,
};

pub const API: Api = Api { path: "responses", body, turn };

fn body(config: &config::Model, Request { opening, history, input }: &Request) -> Value {
    let earlier = history.iter().flat_map(|exchange| input_items(&exchange.0).chain(items(&exchange.1.raw).cloned()));
    // Strict is the default here, and would make every argument required.
    let tools = opening.tools.iter().map(|tool| {
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false})
    });
    let mut body = json!({
        "model": config.name, "instructions": opening.system, "tools": tools.collect::<Value>(),
        "input": earlier.chain(input_items(input)).collect::<Value>(),
        "store": false, "include": ["reasoning.encrypted_content"],
    });
    if config.cache {
        body["prompt_cache_key"] = json!(text::digest(&opening.system));
    }
    body
}

fn input_items(input: &Input) -> impl Iterator<Item = Value> {
    let results = input
        .results
        .iter()
        .map(|result| json!({"type": "function_call_output", "call_id": result.call, "output": result.text}));
    results.chain(input.message().map(|text| json!({"role": "user", "content": text})))
}

fn turn(answer: &Value) -> Option<Turn> {
    let (output, usage) = (Some(&answer["output"]).filter(|output| output.is_array())?, &answer["usage"]);
    let of_type = |kind: &'static str| items(output).filter(move |item| item["type"] == kind);
    let parts = || of_type("message").flat_map(|message| items(&message["content"]));
    let call = |call: &Value| Call {
        id: string(&call["call_id"]),
        name: string(&call["name"]),
        arguments: arguments(&call["arguments"]),
    };
    let refused =
        parts().any(|part| part["type"] == "refusal") || answer["incomplete_details"]["reason"] == "content_filter";
    Some(Turn {
        raw: output.clone(),
        text: spoken(&parts().map(|part| string(&part["text"])).collect::<String>()),
        calls: of_type("function_call").map(call).collect(),
        end: match answer["status"].as_str() {
            _ if refused => TurnEnd::Refused,
            None | Some("completed") => TurnEnd::Whole,
            Some(_) => TurnEnd::CutShort,
        },
        usage: Usage {
            input: number(&usage["input_tokens"]),
            output: number(&usage["output_tokens"]),
            cache_read: number(&usage["input_tokens_details"]["cached_tokens"]),
            cache_write: number(&usage["input_tokens_details"]["cache_write_tokens"]),
            cost: None,
        },
    })
}
