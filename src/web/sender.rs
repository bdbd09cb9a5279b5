//! Whether a request to the intake comes from someone who knows the webhook's token.

use aws_lc_rs::hmac;
use axum::http::{HeaderMap, header};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use subtle::ConstantTimeEq;

use super::auth::bearer;
use crate::catalog::config::Webhook;

const MAX_SKEW_SECONDS: u64 = 300;
const HOW: &str = "give the config's `webhook.token` as `Authorization: Bearer`, as a basic-auth password, or as the secret of Grafana's signature";

/// What is left to check once the body is there.
pub enum Proof {
    Whole,
    Signature { tag: Vec<u8>, prefix: String, key: Box<hmac::Key> },
}

impl Proof {
    pub fn in_headers(headers: &HeaderMap, config: &Webhook, now: Timestamp) -> Result<Self, String> {
        let token = config.token.as_ref().ok_or(HOW)?.expose().as_bytes();
        let given = bearer(headers).map(Vec::from).or_else(|| password(headers));
        if given.is_some_and(|given| given.ct_eq(token).into()) {
            return Ok(Self::Whole);
        }
        let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
        let tag = hex::decode(text(&config.signature_header).ok_or(HOW)?).map_err(|_| "the signature is not in hex")?;
        let prefix = match &config.timestamp_header {
            None => String::new(),
            Some(name) => {
                let time: i64 = text(name)
                    .and_then(|time| time.parse().ok())
                    .ok_or_else(|| format!("the header {name} must hold the signature's time, in Unix seconds"))?;
                if time.abs_diff(now.as_second()) > MAX_SKEW_SECONDS {
                    return Err(format!("the signature's time is more than {MAX_SKEW_SECONDS}s from stanch's clock"));
                }
                format!("{time}:")
            }
        };
        Ok(Self::Signature { tag, prefix, key: hmac::Key::new(hmac::HMAC_SHA256, token).into() })
    }

    pub fn covers(&self, body: &[u8]) -> Result<(), String> {
        let Self::Signature { tag, prefix, key } = self else { return Ok(()) };
        hmac::verify(key, &[prefix.as_bytes(), body].concat(), tag).map_err(|_| {
            "the signature is wrong: its secret must be `webhook.token`, and a timestamp header must be named on both sides or on neither".into()
        })
    }
}

/// The user's name does not matter.
fn password(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    pair.splitn(2, |byte| *byte == b':').nth(1).map(Vec::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grafanas_signature_holds_for_its_body_and_its_time_alone() {
        let config: Webhook = serde_json::from_str(r#"{"token": "s3cret", "timestamp_header": "X-Time"}"#).unwrap();
        let tag = "60622de3014ee32d4d2aa963447209dd24d8c7d1b842ea441d6171b667750454";
        let headers = [("x-grafana-alerting-signature", tag), ("x-time", "1700000000")];
        let headers: HeaderMap =
            headers.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let check = |second, body: &[u8]| {
            Proof::in_headers(&headers, &config, Timestamp::from_second(second).unwrap())?.covers(body)
        };
        assert_eq!(check(1_700_000_300, b"{}"), Ok(()));
        assert!(check(1_700_000_301, b"{}").unwrap_err().contains("clock"));
        assert!(check(1_700_000_000, b"{ }").unwrap_err().contains("wrong"));
    }
}
