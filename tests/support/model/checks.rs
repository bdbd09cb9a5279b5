//! What makes a chat-completions request invalid.

use serde_json::Value;

use crate::support::json::{items, string};

const SCHEMA_TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

#[derive(Clone, Debug)]
pub struct ApiError {
    pub status: u16,
    pub code: Option<String>,
    pub param: Option<String>,
    pub message: String,
}

fn invalid(param: &str, code: Option<&str>, problem: &str) -> Result<(), ApiError> {
    let message = format!("Invalid '{param}': {problem}.");
    Err(ApiError { status: 400, code: code.map(str::to_owned), param: Some(param.to_owned()), message })
}

/// `sent_turns` holds every assistant message that the server has given out.
pub fn check(body: &Value, sent_turns: &[Value]) -> Result<(), ApiError> {
    if string(&body["model"]).is_empty() {
        return invalid("model", None, "a model must be named");
    }
    if body["stream"] == true {
        return invalid("stream", Some("unsupported_value"), "this server does not stream");
    }
    check_tools(body)?;
    check_messages(&body["messages"], sent_turns)
}

fn check_tools(body: &Value) -> Result<(), ApiError> {
    if body["tools"].is_null() {
        return match ["tool_choice", "parallel_tool_calls"].into_iter().find(|key| !body[key].is_null()) {
            Some(key) => invalid(key, None, "it is allowed only together with tools"),
            None => Ok(()),
        };
    }
    if items(&body["tools"]).next().is_none() {
        return invalid("tools", Some("empty_array"), "expected at least one tool");
    }
    for (index, tool) in items(&body["tools"]).enumerate() {
        let (at, function) = (format!("tools[{index}]"), &tool["function"]);
        if tool["type"] != "function" {
            return invalid(&format!("{at}.type"), Some("invalid_value"), "expected 'function'");
        }
        let name = string(&function["name"]);
        if !(1..=64).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            let problem = "expected 1 to 64 letters, digits, '_' or '-'";
            return invalid(&format!("{at}.function.name"), Some("invalid_value"), problem);
        }
        let problem = match &function["parameters"] {
            Value::Null => None,
            schema if schema["type"] != "object" => Some("the schema's type must be 'object'"),
            schema => schema_problem(schema, function["strict"] == true),
        };
        if let Some(problem) = problem {
            return invalid(&format!("{at}.function.parameters"), Some("invalid_function_parameters"), problem);
        }
    }
    Ok(())
}

fn schema_problem(schema: &Value, strict: bool) -> Option<&'static str> {
    if !schema.is_object() {
        return (!schema.is_boolean()).then_some("a schema must be an object");
    }
    let types: Vec<&str> = match &schema["type"] {
        Value::Null => Vec::new(),
        Value::Array(several) => several.iter().map(string).collect(),
        one => vec![string(one)],
    };
    if !types.iter().all(|name| SCHEMA_TYPES.contains(name)) {
        return Some("unknown type");
    }
    if types.contains(&"array") && schema["items"].is_null() {
        return Some("an array needs 'items'");
    }
    if schema.get("properties").is_some_and(|properties| !properties.is_object()) {
        return Some("'properties' must be an object");
    }
    if ["required", "enum"].iter().any(|key| schema.get(key).is_some_and(|list| !list.is_array())) {
        return Some("'required' and 'enum' must be arrays");
    }
    let properties = || schema["properties"].as_object().into_iter().flatten();
    if strict && types.contains(&"object") {
        let all_required = properties().all(|(name, _)| items(&schema["required"]).any(|required| required == name));
        if !all_required || schema["additionalProperties"] != false {
            return Some("a strict object must require every property, and set 'additionalProperties' to false");
        }
    }
    let mut inner = properties().map(|(_, inner)| inner).chain(schema.get("items")).chain(items(&schema["anyOf"]));
    inner.find_map(|inner| schema_problem(inner, strict))
}

fn check_messages(messages: &Value, sent_turns: &[Value]) -> Result<(), ApiError> {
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
            "assistant" if sent_turns.contains(message) => {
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

fn check_answered(at: &str, unanswered: &[&str]) -> Result<(), ApiError> {
    if unanswered.is_empty() {
        return Ok(());
    }
    invalid(at, None, &format!("no tool result follows {}", unanswered.join(", ")))
}
