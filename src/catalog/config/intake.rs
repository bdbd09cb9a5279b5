//! Where alerts come from, and who knows which of them are silenced.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::check::why_unreadable;
use crate::{
    catalog::{
        Secret,
        yaml::{Document, OneOrMany, one_or_many},
    },
    text,
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["token"]))]
pub struct Webhook {
    /// Required. Senders give it as a bearer token or a basic-auth password, or sign with it.
    pub token: Option<Secret>,
    /// The header that carries Grafana's signature.
    pub signature_header: String,
    /// The header that carries the time of that signature, if Grafana is set to send one.
    pub timestamp_header: Option<String>,
}

impl Default for Webhook {
    fn default() -> Self {
        Self { token: None, signature_header: "X-Grafana-Alerting-Signature".into(), timestamp_header: None }
    }
}

/// Asked about silences before each session and each change.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Alertmanager {
    pub url: Url,
    /// A bearer token.
    pub token: Option<Secret>,
    /// For basic auth, with `password`.
    pub user: Option<String>,
    pub password: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nats {
    /// One server or several, such as `nats://127.0.0.1:4222`. `tls://` insists on TLS.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub url: Vec<String>,
    /// The JetStream stream, which is made if it is missing. Without one, what is sent while stanch is down is lost.
    pub stream: Option<String>,
    /// Such as `alerts.>`. With a stream, leave it out to take all of the stream's.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub subjects: Vec<String>,
    /// The durable consumer's name, or the queue group's.
    #[serde(default = "consumer")]
    pub consumer: String,
    pub token: Option<Secret>,
    /// With `password`.
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// An NKey's seed.
    pub nkey: Option<Secret>,
    /// The text of a `.creds` file: `{file: stanch.creds}`.
    pub credentials: Option<Secret>,
    /// With this, TLS is required.
    pub tls: Option<Tls>,
}

/// Each is a PEM file.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The authority to trust, instead of this machine's.
    pub ca: Option<PathBuf>,
    /// stanch's own certificate, with `key`.
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

fn consumer() -> String {
    "stanch".into()
}

impl Webhook {
    pub(super) fn check(&self, document: &mut Document) {
        if self.token.is_none() && !document.is_damaged("webhook") {
            document.note(
                "webhook",
                "`webhook.token` is required",
                "add `webhook: {token: {env: STANCH_WEBHOOK_TOKEN}}`",
            );
        }
        for (key, name) in
            [("signature_header", Some(&self.signature_header)), ("timestamp_header", self.timestamp_header.as_ref())]
        {
            if let Some(name) = name.filter(|name| http::HeaderName::try_from(*name).is_err()) {
                document.note(
                    &format!("webhook.{key}"),
                    format!("`{name}` is not the name of a header"),
                    "write it like X-Timestamp",
                );
            }
        }
    }
}

impl Alertmanager {
    pub(super) fn check(&self, document: &mut Document) {
        check_sign_in("alertmanager", &self.user, &self.password, &[&self.token], document);
    }
}

impl Nats {
    /// `None` without `credentials`.
    pub fn signed_in_by_file(&self) -> Option<std::io::Result<async_nats::ConnectOptions>> {
        let text = self.credentials.as_ref().map(Secret::expose).filter(|text| !text.is_empty())?;
        // A secret loses its last line's end, which the parser wants.
        Some(async_nats::ConnectOptions::with_credentials(&format!("{text}\n")))
    }

    pub(super) fn secrets_mut(&mut self) -> [(&'static str, &mut Option<Secret>); 4] {
        [
            ("nats.token", &mut self.token),
            ("nats.password", &mut self.password),
            ("nats.nkey", &mut self.nkey),
            ("nats.credentials", &mut self.credentials),
        ]
    }

    pub(super) fn check(&self, document: &mut Document) {
        check_sign_in("nats", &self.user, &self.password, &[&self.token, &self.nkey, &self.credentials], document);
        let is_plain = |url: Url| {
            ["nats", "tls"].contains(&url.scheme())
                && url.has_host()
                && url.username().is_empty()
                && url.password().is_none()
        };
        if self.url.is_empty() || !self.url.iter().all(|url| url.parse().is_ok_and(is_plain)) {
            let fix = "write it like nats://127.0.0.1:4222, and give any secret under `token` or `password`";
            document.note("nats.url", "`nats.url` is not a plain NATS address", fix);
        }
        if self.stream.is_none() && self.subjects.is_empty() && !document.is_damaged("nats") {
            document.note("nats", "`nats` names nothing to read", "add `stream: NAME`, `subjects: [alerts.>]` or both");
        }
        for subject in self.subjects.iter().filter(|subject| !is_subject(subject)) {
            document.note(
                "nats.subjects",
                format!("`{subject}` is not a subject"),
                "write it like alerts.prod, alerts.* or alerts.>",
            );
        }
        for (key, name) in [("stream", self.stream.as_ref()), ("consumer", Some(&self.consumer))] {
            if let Some(name) = name
                .filter(|name| name.is_empty() || name.contains(|c: char| c.is_whitespace() || ".*>/\\".contains(c)))
            {
                document.note(
                    &format!("nats.{key}"),
                    format!("NATS takes no {key} called `{}`", text::clip(name, 80)),
                    "use letters, digits, `-` and `_`",
                );
            }
        }
        if let Some(Err(error)) = self.signed_in_by_file() {
            document.note(
                "nats.credentials",
                format!("these are not NATS credentials: {error}"),
                "write `{file: PATH}`, naming a .creds file",
            );
        }
        self.tls.iter().for_each(|tls| tls.check(document));
    }
}

impl Tls {
    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        [&mut self.ca, &mut self.certificate, &mut self.key].into_iter().flatten()
    }

    fn check(&self, document: &mut Document) {
        if self.certificate.is_some() != self.key.is_some() {
            document.note("nats.tls", "`certificate` and `key` go together", "give both, or neither");
        }
        for (key, file) in [("ca", &self.ca), ("certificate", &self.certificate), ("key", &self.key)] {
            if let Some((message, fix)) = file.as_deref().and_then(why_unreadable) {
                document.note(&format!("nats.tls.{key}"), message, fix);
            }
        }
    }
}

fn check_sign_in(
    at: &str,
    user: &Option<String>,
    password: &Option<Secret>,
    others: &[&Option<Secret>],
    document: &mut Document,
) {
    if user.is_some() != password.is_some() && !document.is_damaged(at) {
        document.note(at, "`user` and `password` go together", "give both, or neither");
    } else if others.iter().chain([&password]).filter(|secret| secret.is_some()).count() > 1 {
        document.note(at, format!("`{at}` has more than one way to sign in"), "keep one");
    }
}

fn is_subject(subject: &str) -> bool {
    let inner = subject.strip_suffix(".>").unwrap_or(subject);
    let is_token = |token: &str| {
        token == "*" || !(token.is_empty() || token.contains(|c: char| c.is_whitespace() || "*>".contains(c)))
    };
    subject == ">" || inner.split('.').all(is_token)
}
