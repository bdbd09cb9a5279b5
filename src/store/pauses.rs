//! Pauses: while one is in force, no change within its scope starts.

use std::{fmt, str::FromStr};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Result, Store, Table};
use crate::{
    alert::Target,
    session::{Change, Session},
    text,
};

/// By scope.
pub const PAUSES: Table<Pause> = Table::new("pause");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    pub scope: Scope,
    pub by: String,
    pub reason: Option<String>,
    #[schemars(with = "String")]
    pub since: Timestamp,
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
}

/// Written `all`, `rule/NAME`, or as a target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Scope {
    #[default]
    All,
    Target(Target),
    Rule(String),
}

text::written_as_text!(Scope, "`all`, `rule/NAME`, or a target.");

impl Pause {
    pub fn is_in_force(&self) -> bool {
        self.until.is_none_or(|until| Timestamp::now() < until)
    }
}

pub async fn in_force(store: &dyn Store) -> Result<Vec<Pause>> {
    Ok(PAUSES.all(store).await?.into_iter().map(|(_, pause)| pause).filter(Pause::is_in_force).collect())
}

pub async fn stopping(store: &dyn Store, session: &Session, change: &Change) -> Result<Option<Pause>> {
    let rules = session.cases_of(change).map(|case| Scope::Rule(case.opening.rule.clone()));
    // A pause that names no cluster holds in all of them.
    let scopes: Vec<_> =
        [Scope::All, Scope::Target(session.target.clone()), Scope::Target(session.target.without_cluster())]
            .into_iter()
            .chain(rules)
            .collect();
    for scope in scopes {
        if let Some(pause) = PAUSES.get(store, &scope.to_string()).await?.filter(Pause::is_in_force) {
            return Ok(Some(pause));
        }
    }
    Ok(None)
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} paused changes {}", self.by, self.scope.in_words())?;
        self.until.iter().try_for_each(|until| write!(f, " until {}", text::utc(*until)))?;
        self.reason.iter().try_for_each(|reason| write!(f, " ({reason})"))
    }
}

impl Scope {
    pub fn in_words(&self) -> String {
        match self {
            Self::All => "everywhere".into(),
            Self::Target(target) => format!("on {target}"),
            Self::Rule(name) => format!("under the rule {name}"),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Target(target) => target.fmt(f),
            Self::Rule(name) => write!(f, "rule/{name}"),
        }
    }
}

impl FromStr for Scope {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_prefix("rule/") {
            Some(name) => Ok(Self::Rule(name.into())),
            None if text == "all" => Ok(Self::All),
            None => text
                .parse()
                .map(Self::Target)
                .map_err(|_| format!("`{text}` is not `all`, `rule/NAME` or a target such as `host/NAME`")),
        }
    }
}

impl TryFrom<String> for Scope {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Scope> for String {
    fn from(scope: Scope) -> Self {
        scope.to_string()
    }
}
