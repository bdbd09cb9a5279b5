//! Reading JSON whose shape is not yet known to be right.

use serde_json::Value;

/// The items of an array. Anything else has none.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The text of a string. Anything else is empty.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
