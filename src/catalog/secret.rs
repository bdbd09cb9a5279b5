//! A secret in the config: a string, `{env: NAME}` or `{file: PATH}`.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

/// A string, `{env: NAME}` or `{file: PATH}`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(from = "Written")]
#[schemars(with = "Written")]
pub struct Secret {
    source: Source,
    value: SecretString,
}

#[derive(Clone, Debug)]
enum Source {
    Inline,
    Env(String),
    File(PathBuf),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "a secret is text in quotes, `{env: NAME}` or `{file: PATH}`")]
enum Written {
    Text(String),
    Env { env: String },
    File { file: PathBuf },
}

impl From<Written> for Secret {
    fn from(written: Written) -> Self {
        match written {
            Written::Text(text) => Self { source: Source::Inline, value: text.into() },
            Written::Env { env } => Self { source: Source::Env(env), value: SecretString::default() },
            Written::File { file } => Self { source: Source::File(file), value: SecretString::default() },
        }
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl Secret {
    pub fn expose(&self) -> &str {
        self.value.expose_secret()
    }

    pub(super) fn is_inline(&self) -> bool {
        matches!(self.source, Source::Inline)
    }

    /// The file that it is read from, if any.
    pub(super) fn file(&self, folder: &Path) -> Option<PathBuf> {
        if let Source::File(file) = &self.source { Some(folder.join(file)) } else { None }
    }

    /// Fetches the value. The error is a mistake and its fix.
    pub(super) fn resolve(&mut self, folder: &Path) -> Result<(), (String, String)> {
        let text = match &self.source {
            Source::Inline => self.expose().to_owned(),
            Source::Env(name) => std::env::var(name).map_err(|_| {
                (format!("the variable {name} is not set"), format!("export {name}, or use `{{file: PATH}}`"))
            })?,
            Source::File(file) => {
                let file = folder.join(file);
                let fix = "paths start at the config file's folder";
                std::fs::read_to_string(&file)
                    .map_err(|error| (format!("cannot read {}: {error}", file.display()), fix.into()))?
            }
        };
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Err(("this secret is empty".into(), "give it a value".into()));
        }
        self.value = text.into();
        Ok(())
    }
}
