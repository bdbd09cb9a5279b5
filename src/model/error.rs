//! What a provider's refusal means, and what to do about it.

use std::time::Duration;

use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

use crate::{http, session::Usage, text};

/// There is no common code for it.
const OVERFLOW_SIGNS: [&str; 8] = [
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
    "prompt is too long",
    "input token count",
    "exceeds the available context size",
    "range of input length",
    "exceed context limit",
];

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub fault: Fault,
    /// What went wrong, and what to do. It can quote the provider, which can quote the request.
    pub message: String,
    /// An answer that was of no use is still billed.
    pub spent: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// With the wait that the provider asked for.
    Transient(Option<Duration>),
    Overflow,
    /// It would not take this request, perhaps because of one of its own earlier turns.
    Invalid,
    Permanent,
}

impl Fault {
    pub(super) fn saying(self, message: String) -> ModelError {
        ModelError { fault: self, message, spent: Usage::default() }
    }
}

pub(super) fn of_answer(status: StatusCode, headers: &HeaderMap, body: &[u8], place: &str) -> ModelError {
    let (whole, answer) = (String::from_utf8_lossy(body), serde_json::from_slice(body).unwrap_or(Value::Null));
    let answer = answer.get(0).unwrap_or(&answer);
    let error = answer.get("error").unwrap_or(answer);
    let status = error["code"].as_u64().filter(|_| status.is_success()).unwrap_or(status.as_u16().into());
    let is = |word: &str| error["code"] == word || error["type"] == word;
    let (should_retry, transient) =
        (headers.get("x-should-retry").map(|said| said == "true"), Fault::Transient(http::retry_after(headers)));
    let overflows = || status == 413 || OVERFLOW_SIGNS.iter().any(|sign| whole.to_lowercase().contains(sign));
    let (fault, advice) = match status {
        _ if status == 402 || is("insufficient_quota") || is("billing_error") || whole.contains("credit balance") => {
            (Fault::Permanent, "Check the account's billing".into())
        }
        _ if status != 429 && overflows() => (Fault::Overflow, format!("Set `{place}.context`")),
        _ if should_retry == Some(true) => (transient, "Check the provider's status".into()),
        408 | 409 | 429 | 500.. => {
            (if should_retry.is_none() { transient } else { Fault::Permanent }, "Check the provider's status".into())
        }
        401 | 403 => (Fault::Permanent, format!("Check `{place}.key`")),
        _ if error["param"] == "reasoning_effort" => (
            Fault::Permanent,
            format!("Set `{place}.api` to openai-responses, or `{place}.body` to {{reasoning_effort: none}}"),
        ),
        _ if is("unsupported_value") || is("unsupported_parameter") => {
            (Fault::Permanent, format!("Check `{place}.body`"))
        }
        400 | 422 => (Fault::Invalid, format!("Check `{place}.name`, `{place}.api` and `{place}.body`")),
        _ => (Fault::Permanent, format!("Check `{place}.url`, `{place}.api` and `{place}.name`")),
    };
    let plain =
        Some(&*whole).filter(|text| answer.is_null() && !text.trim().is_empty() && !text.trim_start().starts_with('<'));
    let said =
        error["message"].as_str().or(error.as_str()).or(plain).map(|said| format!(" ({})", text::first_words(said)));
    fault.saying(format!("it answered HTTP {status}{}. {advice}", said.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_providers_error_gets_its_treatment() {
        let soon = |millis| Fault::Transient(Some(Duration::from_millis(millis)));
        for (status, header, body, fault, words) in [
            (
                429,
                Some(("retry-after", "7")),
                r#"{"error":{"code":"rate_limit_exceeded","message":"maximum context length per minute"}}"#,
                soon(7000),
                "status",
            ),
            (429, Some(("retry-after-ms", "250")), "{}", soon(250), "429"),
            (429, None, r#"{"error":{"code":"insufficient_quota"}}"#, Fault::Permanent, "billing"),
            (500, Some(("x-should-retry", "false")), "{}", Fault::Permanent, "500"),
            (400, Some(("x-should-retry", "true")), "{}", Fault::Transient(None), "400"),
            (
                529,
                None,
                r#"{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}"#,
                Fault::Transient(None),
                "Overloaded",
            ),
            (400, None, r#"{"type":"error","error":{"type":"billing_error"}}"#, Fault::Permanent, "billing"),
            (400, None, r#"{"error":{"message":"prompt is too long: 9 tokens"}}"#, Fault::Overflow, "model.context"),
            (
                400,
                None,
                r#"[{"error":{"code":400,"message":"The input token count (9) exceeds the maximum"}}]"#,
                Fault::Overflow,
                "(9)",
            ),
            (400, None, r#"{"error":{"message":"Your credit balance is too low"}}"#, Fault::Permanent, "billing"),
            (401, None, &format!("{}sk-{}", "no ".repeat(95), "7".repeat(32)), Fault::Permanent, "no …)"),
            (413, None, "<html>", Fault::Overflow, "413. Set"),
            (400, None, r#"{"error":{"param":"reasoning_effort"}}"#, Fault::Permanent, "openai-responses"),
            (
                400,
                None,
                r#"{"error":{"code":"unsupported_value","param":"temperature"}}"#,
                Fault::Permanent,
                "model.body",
            ),
            (422, None, "Failed to deserialize", Fault::Invalid, "(Failed to deserialize)"),
            (404, None, r#"{"error":"model 'x' not found"}"#, Fault::Permanent, "not found"),
            (200, None, r#"{"error":{"code":502,"message":"upstream"}}"#, Fault::Transient(None), "502"),
        ] {
            let headers =
                header.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            let error = of_answer(StatusCode::from_u16(status).unwrap(), &headers, body.as_bytes(), "model");
            assert!(error.fault == fault && error.message.contains(words), "{body}: {error:?}");
        }
    }
}
