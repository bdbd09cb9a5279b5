//! The console's cookies.

use axum::http::{HeaderMap, HeaderName, header};

use crate::{catalog::Config, period::Period};

#[derive(Clone, Copy)]
pub enum Cookie {
    Session,
    OidcAttempt,
}

impl Cookie {
    /// Over HTTPS, its prefix keeps a neighbouring domain from setting it.
    fn name(self, config: &Config) -> String {
        let prefix = if is_secure(config) { "__Host-" } else { "" };
        format!(
            "{prefix}{}",
            match self {
                Self::Session => "stanch",
                Self::OidcAttempt => "stanch-oidc",
            }
        )
    }

    pub fn read<'h>(self, headers: &'h HeaderMap, config: &Config) -> Option<&'h str> {
        let (name, lines) =
            (self.name(config), headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok()));
        lines.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(&name)?.strip_prefix('='))
    }

    /// `Lax`, so that a link from chat arrives signed in.
    pub fn set(self, value: &str, lifetime: Period, config: &Config) -> (HeaderName, String) {
        let (seconds, secure) = (lifetime.0.as_secs(), if is_secure(config) { "; Secure" } else { "" });
        (
            header::SET_COOKIE,
            format!("{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", self.name(config)),
        )
    }

    pub fn clear(self, config: &Config) -> (HeaderName, String) {
        self.set("", Period::default(), config)
    }
}

fn is_secure(config: &Config) -> bool {
    config.tls.is_some() || config.public_url.as_ref().is_some_and(|url| url.scheme() == "https")
}
