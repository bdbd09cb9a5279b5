//! The rules that the APIs share.

use serde_json::Value;

use crate::support::json::{items, string};

const SCHEMA_TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

#[derive(Clone, Debug)]
pub struct ApiError {
    pub status: u16,
    pub code: Option<String>,
    pub param: Option<String>,
    pub message: String,
    pub retry_after: Option<u64>,
}

impl ApiError {
    pub fn new(status: u16, code: &str, message: &str) -> Self {
        Self { status, code: Some(code.into()), param: None, message: message.into(), retry_after: None }
    }
}

pub fn invalid(param: &str, code: Option<&str>, problem: &str) -> Result<(), ApiError> {
    let message = format!("Invalid '{param}': {problem}.");
    Err(ApiError {
        status: 400,
        code: code.map(str::to_owned),
        param: Some(param.to_owned()),
        message,
        retry_after: None,
    })
}

pub fn only(body: &Value, known: &[&str]) -> Result<(), ApiError> {
    let unknown = body.as_object().into_iter().flatten().find(|(field, _)| !known.contains(&field.as_str()));
    unknown.map_or(Ok(()), |(field, _)| invalid(field, Some("unknown_parameter"), "there is no such field"))
}

pub fn check_tool(name: &Value, schema: &Value, strict: bool) -> Result<(), ApiError> {
    let name = string(name);
    if !(1..=64).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return invalid("tools.name", Some("invalid_value"), "expected 1 to 64 letters, digits, '_' or '-'");
    }
    let problem = if schema["type"] == "object" {
        schema_problem(schema, strict)
    } else {
        Some("the schema's type must be 'object'")
    };
    problem.map_or(Ok(()), |problem| invalid(&format!("tools.{name}"), Some("invalid_function_parameters"), problem))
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

pub fn check_answered(at: &str, unanswered: &[&str]) -> Result<(), ApiError> {
    if unanswered.is_empty() {
        return Ok(());
    }
    invalid(at, None, &format!("no tool result follows {}", unanswered.join(", ")))
}
