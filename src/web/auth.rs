//! People's tokens: JWTs signed with a key that is made on first use.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::Path,
    sync::Arc,
};

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use serde::{Deserialize, Serialize};

use super::{ApiError, App};
use crate::period::Period;

const KEY_FILE: &str = "token.key";
const KEY_BYTES: usize = 32;

pub struct Signer {
    encoding: EncodingKey,
    decoding: DecodingKey,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    sub: String,
    exp: i64,
}

impl Signer {
    pub fn load(data_dir: &Path) -> io::Result<Self> {
        let file = data_dir.join(KEY_FILE);
        if !file.try_exists()? {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(data_dir)?;
            // It appears whole or not at all, and if two processes race, both use the winner's.
            let mut draft = tempfile::NamedTempFile::new_in(data_dir)?;
            draft.write_all(random_secret()?.as_bytes())?;
            draft.as_file().sync_all()?;
            let _ = draft.persist_noclobber(&file);
        }
        let key = fs::read(&file)?;
        if key.len() < KEY_BYTES {
            return Err(io::Error::other(format!(
                "{KEY_FILE} is too short to be a key; delete it to have a new one made"
            )));
        }
        Ok(Self {
            encoding: EncodingKey::from_secret(&key).map_err(io::Error::other)?,
            decoding: DecodingKey::from_secret(&key).map_err(io::Error::other)?,
        })
    }

    pub fn sign(&self, person: &str, lifetime: Period) -> io::Result<String> {
        let claims = Claims { sub: person.into(), exp: lifetime.after(Timestamp::now()).as_second() };
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &self.encoding).map_err(io::Error::other)
    }

    fn verify(&self, token: &str) -> Result<String, &'static str> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.leeway = 0;
        match jsonwebtoken::decode::<Claims>(token, &self.decoding, &validation) {
            Ok(token) => Ok(token.claims.sub),
            Err(error) if *error.kind() == ErrorKind::ExpiredSignature => {
                Err("this token has expired; `stanch token NAME` makes a new one")
            }
            Err(_) => Err("this token is not one of this daemon's; `stanch token NAME` makes one"),
        }
    }
}

pub fn random_secret() -> io::Result<String> {
    let mut bytes = [0; KEY_BYTES];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(hex::encode(bytes))
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Someone in the config as it is now, so that removing a person ends their tokens.
pub struct Person {
    pub name: String,
}

impl FromRequestParts<Arc<App>> for Person {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let person = bearer(&parts.headers)
            .ok_or("send `Authorization: Bearer` with a token from `stanch token NAME`")
            .and_then(|token| {
                let name = app.signer.verify(token)?;
                let listed = app.engine.catalog().config.people.contains_key(&name);
                listed
                    .then_some(Self { name })
                    .ok_or("this token's person is not under `people` in the daemon's config")
            });
        person.map_err(|why| ApiError::new(StatusCode::UNAUTHORIZED, why))
    }
}
