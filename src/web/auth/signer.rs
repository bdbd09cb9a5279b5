//! People's tokens, sign-in links and cookies, signed with a key that is made on first use.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use aws_lc_rs::hmac;
use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::period::Period;

const KEY_FILE: &str = "token.key";
const KEY_BYTES: usize = 32;

pub struct Signer {
    encoding: EncodingKey,
    decoding: DecodingKey,
    sealing: hmac::Key,
}

/// What a sealed value is for. One is never taken for another.
#[derive(Clone, Copy, Debug)]
pub enum Seal {
    Link,
    Cookie,
    OidcAttempt,
}

/// Who someone is, and until when.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pass {
    pub name: String,
    pub since: Timestamp,
    pub until: Timestamp,
    /// A link or a cookie is spent under this. A token has none.
    pub id: Option<String>,
}

impl Pass {
    pub fn new(name: &str, lifetime: Period) -> io::Result<Self> {
        Ok(Self {
            name: name.into(),
            since: Timestamp::now(),
            until: lifetime.after(Timestamp::now()),
            id: Some(random_secret()?.split_off(KEY_BYTES)),
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Claims {
    sub: String,
    exp: i64,
    /// Finer than the standard `iat`, which could not tell a new token from one of the second before a removal.
    since: Timestamp,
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
            sealing: hmac::Key::new(hmac::HMAC_SHA256, &key),
        })
    }

    pub fn sign(&self, person: &str, lifetime: Period) -> io::Result<String> {
        let since = Timestamp::now();
        let claims = Claims { sub: person.into(), exp: lifetime.after(since).as_second(), since };
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &self.encoding).map_err(io::Error::other)
    }

    /// Anyone can read it, and nobody can alter it.
    pub fn seal(&self, purpose: Seal, value: &impl Serialize) -> String {
        let body = BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(value).to_string());
        let tag = hmac::sign(&self.sealing, format!("{purpose:?} {body}").as_bytes());
        format!("{body}~{}", BASE64_URL_SAFE_NO_PAD.encode(tag))
    }

    pub(super) fn unseal<T: DeserializeOwned>(&self, purpose: Seal, sealed: &str) -> Option<T> {
        let (body, tag) = sealed.split_once('~')?;
        hmac::verify(
            &self.sealing,
            format!("{purpose:?} {body}").as_bytes(),
            &BASE64_URL_SAFE_NO_PAD.decode(tag).ok()?,
        )
        .ok()?;
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(body).ok()?).ok()
    }

    pub(super) fn verify(&self, token: &str) -> Result<Pass, &'static str> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.leeway = 0;
        match jsonwebtoken::decode::<Claims>(token, &self.decoding, &validation) {
            Ok(token) => Ok(Pass {
                name: token.claims.sub,
                since: token.claims.since,
                until: Timestamp::from_second(token.claims.exp).unwrap_or(Timestamp::MAX),
                id: None,
            }),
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
