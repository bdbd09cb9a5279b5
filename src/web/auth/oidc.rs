//! OpenID Connect's authorization code flow, with PKCE.

use std::time::Duration;

use aws_lc_rs::digest;
use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, jwk::Jwk};
use reqwest::{Method, RequestBuilder, header};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::random_secret;
use crate::{
    catalog::{Config, config::Oidc},
    http,
    period::Period,
    text,
};

const TIMEOUT: Duration = Duration::from_secs(10);

/// One sign-in. The browser keeps it, sealed, while the person is at the provider.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    state: String,
    nonce: String,
    verifier: String,
    until: Timestamp,
    pub next: String,
}

impl Attempt {
    pub fn new(next: &str, lifetime: Period) -> Result<Self, String> {
        let secret = || random_secret().map_err(|error| error.to_string());
        Ok(Self {
            state: secret()?,
            nonce: secret()?,
            verifier: secret()?,
            until: lifetime.after(Timestamp::now()),
            next: next.into(),
        })
    }

    pub fn is_answered_by(&self, state: Option<&str>) -> bool {
        state == Some(&self.state) && Timestamp::now() < self.until
    }
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    authorization_endpoint: Url,
    token_endpoint: Url,
    jwks_uri: Url,
    userinfo_endpoint: Option<Url>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: String,
}

pub struct Provider<'a> {
    pub config: &'a Oidc,
    found: Discovery,
    callback: String,
}

impl<'a> Provider<'a> {
    /// It is asked afresh each time, since people sign in rarely and keys rotate.
    pub async fn of(config: &'a Config, callback: &str) -> Result<Self, String> {
        let oidc = config.oidc.as_ref().ok_or("the config has no `oidc`")?;
        let found: Discovery =
            answer(request(Method::GET, &http::join(&oidc.issuer, ".well-known/openid-configuration"))?).await?;
        if found.issuer.trim_end_matches('/') != oidc.issuer.as_str().trim_end_matches('/') {
            return Err(format!("the provider calls itself {}, which is not `oidc.issuer`", found.issuer));
        }
        Ok(Self { config: oidc, found, callback: config.console_url(callback) })
    }

    pub fn authorization_url(&self, attempt: &Attempt) -> Url {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, attempt.verifier.as_bytes()));
        let mut url = self.found.authorization_endpoint.clone();
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("scope", "openid email profile"),
            ("client_id", &self.config.client_id),
            ("redirect_uri", &self.callback),
            ("state", &attempt.state),
            ("nonce", &attempt.nonce),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        url
    }

    /// The value of the claim that the config names.
    pub async fn identity(&self, attempt: &Attempt, code: &str) -> Result<String, String> {
        let tokens = self.redeem(attempt, code).await?;
        let (mut claims, claim) = (self.verify(&tokens.id_token, attempt).await?, self.config.claim.as_str());
        if let Some(endpoint) = self.found.userinfo_endpoint.as_ref().filter(|_| claims[claim].is_null()) {
            let more: Value = answer(request(Method::GET, endpoint)?.bearer_auth(&tokens.access_token)).await?;
            claims = Some(more)
                .filter(|more| more["sub"] == claims["sub"])
                .ok_or("the provider's answers are about two people")?;
        }
        let identity =
            claims[claim].as_str().ok_or_else(|| format!("the provider gave no `{claim}` (`oidc.claim`)"))?;
        // Many let people type any address into their profile.
        if claim == "email" && text::plain(&claims["email_verified"]) != "true" {
            return Err(format!("the provider has not verified the address {identity}"));
        }
        Ok(identity.into())
    }

    async fn redeem(&self, attempt: &Attempt, code: &str) -> Result<Tokens, String> {
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.callback),
            ("code_verifier", &attempt.verifier),
            ("client_id", &self.config.client_id),
        ];
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request(Method::POST, &self.found.token_endpoint)?;
        let request = request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
        let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        answer(match &self.config.client_secret {
            Some(secret) => request.basic_auth(encoded(&self.config.client_id), Some(encoded(secret.expose()))),
            None => request,
        })
        .await
    }

    async fn verify(&self, token: &str, attempt: &Attempt) -> Result<Value, String> {
        let unsound = |error| format!("the provider's ID token is not sound ({error})");
        let header = jsonwebtoken::decode_header(token).map_err(unsound)?;
        let published: Value = answer(request(Method::GET, &self.found.jwks_uri)?).await?;
        let keys = published["keys"].as_array().into_iter().flatten().filter_map(|key| Jwk::deserialize(key).ok());
        let key = (keys.filter(|key| header.kid.is_none() || key.common.key_id == header.kid))
            .filter_map(|key| DecodingKey::from_jwk(&key).ok())
            // A shared key that is published proves nothing.
            .find(|key| key.family() != AlgorithmFamily::Hmac)
            .ok_or("the provider has not published the key of its ID token")?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.found.issuer]);
        validation.set_audience(&[&self.config.client_id]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        let claims = jsonwebtoken::decode::<Value>(token, &key, &validation).map_err(unsound)?.claims;
        Ok(Some(claims)
            .filter(|claims| claims["nonce"] == attempt.nonce)
            .ok_or("the ID token is from another sign-in")?)
    }
}

fn request(method: Method, url: &Url) -> Result<RequestBuilder, String> {
    Ok(http::client(url, TIMEOUT)?.request(method, url.clone()))
}

async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, String> {
    let response =
        request.send().await.map_err(|error| format!("the provider cannot be reached ({})", http::describe(error)))?;
    let (status, body) = (response.status(), http::body(response).await?);
    if !status.is_success() {
        let said = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        return Err(format!(
            "the provider answered {status} {}",
            text::first_words(said["error"].as_str().unwrap_or_default())
        ));
    }
    serde_json::from_slice(&body)
        .map_err(|_| "the provider's answer is not OpenID Connect's; check `oidc.issuer`".into())
}
