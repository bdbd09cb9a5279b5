//! What may be shown of a container's environment.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{digest::pairs, json::Fields};
use crate::text::fixed_regex;

pub const HIDDEN: &str = "(hidden)";

/// A literal value is shown only if neither its name nor its form could be a secret's.
pub fn variable(variable: &Value) -> String {
    static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
        fixed_regex("(?i-u)key|pass|pw|secret|token|cred|auth|dsn|salt|sign|private|cert|pin|licen|login|user|code|otp")
    });
    static ADDRESS_NAME: LazyLock<Regex> = LazyLock::new(|| fixed_regex("(?i-u)host|addr|server|endpoint|url|uri"));
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        fixed_regex("^(?:[0-9.]{0,5}[a-zA-Z]{0,2}|(?i-u:true|false|debug|info|warn|error|production|staging))$")
    });
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| fixed_regex("^(?:[a-z]+://)?[a-z0-9.-]+(?::[0-9]{1,5})?/?$"));
    let name = variable.text("/name");
    let is_harmless = |value| PLAIN.is_match(value) || (ADDRESS_NAME.is_match(name) && ADDRESS.is_match(value));
    match (variable["value"].as_str(), variable["valueFrom"].as_object().and_then(|from| from.iter().next())) {
        (_, Some((source, reference))) => format!(
            "(from {source}{})",
            pairs(reference, &[("name", "/name"), ("key", "/key"), ("field", "/fieldPath")])
        ),
        (Some(value), None) if SECRET_NAME.is_match(name) || !is_harmless(value) => HIDDEN.into(),
        (value, None) => value.unwrap_or_default().into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_plainly_harmless_variables_are_shown() {
        for (name, value, shown) in [
            ("PORT", "8080", true),
            ("DB_HOST", "db.shop.svc", true),
            ("DB_PW", "8462", false),
            ("DB", "admin:12345", false),
            ("SMTP", "correct.horse.battery", false),
            ("CARD", "84629173", false),
            ("API_URL", "http://api:80", true),
            ("PIN", "1234", false),
            ("MOTTO", "hunter2", false),
            ("URL", "http://a:b@c", false),
        ] {
            assert_eq!(variable(&json!({"name": name, "value": value})), if shown { value } else { HIDDEN });
        }
    }
}
