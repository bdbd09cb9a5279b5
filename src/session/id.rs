//! The names of alerts, sessions, approvals and memories.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// One firing, named for its place in the inbox. So ids sort by arrival, and routing it twice gives the same id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AlertId(String);

impl AlertId {
    pub fn new(inbox_sequence: u64, index: usize) -> Self {
        Self(format!("{inbox_sequence:012x}{index:04x}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for AlertId {
    fn from(id: String) -> Self {
        Self(id)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SessionId(String);

const LENGTH: usize = 10;
/// Without the letters that are misread as digits.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

impl SessionId {
    /// The same seed gives the same id, so that opening a session is safe to repeat.
    pub fn from_seed(seed: &str) -> Self {
        let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, seed.as_bytes());
        Self(digest.as_ref().iter().take(LENGTH).map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for SessionId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let id = text.trim().to_ascii_lowercase();
        if id.len() == LENGTH && id.bytes().all(|byte| ALPHABET.contains(&byte)) {
            Ok(Self(id))
        } else {
            Err(format!(
                "`{}` is not a session's id, which has {LENGTH} letters and digits",
                crate::text::clip(text, 40)
            ))
        }
    }
}

impl TryFrom<String> for SessionId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MemoryId(String);

impl MemoryId {
    pub fn from_seed(seed: &str) -> Self {
        Self(SessionId::from_seed(seed).0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for MemoryId {
    fn from(id: String) -> Self {
        Self(id)
    }
}

impl fmt::Display for MemoryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A session's id as a person types it: whole, or its start.
#[derive(Clone, Debug)]
pub struct IdPrefix(String);

/// With fewer, a slip of the finger would too often name another session.
const SHORTEST_PREFIX: usize = 4;

impl IdPrefix {
    pub fn whole(&self) -> Option<SessionId> {
        self.0.parse().ok()
    }

    pub fn fits(&self, id: &SessionId) -> bool {
        id.0.starts_with(&self.0)
    }
}

impl From<&SessionId> for IdPrefix {
    fn from(id: &SessionId) -> Self {
        Self(id.0.clone())
    }
}

impl FromStr for IdPrefix {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let id = text.trim().to_ascii_lowercase();
        if (SHORTEST_PREFIX..=LENGTH).contains(&id.len()) && id.bytes().all(|byte| ALPHABET.contains(&byte)) {
            return Ok(Self(id));
        }
        let text = crate::text::clip(text, 40);
        Err(format!(
            "`{text}` is not a session's id, nor the first {SHORTEST_PREFIX} or more of its {LENGTH} letters and digits"
        ))
    }
}

impl fmt::Display for IdPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Names one exact change, as `SESSION-NUMBER`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ApprovalId {
    pub session: SessionId,
    pub change: u32,
}

impl FromStr for ApprovalId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text
            .trim()
            .split_once('-')
            .and_then(|(session, change)| Some((session.parse().ok()?, change.parse().ok()?)));
        let wrong =
            || format!("`{}` is not an approval's id, which looks like 7k2m9x4q1b-1", crate::text::clip(text, 40));
        parts.map(|(session, change)| Self { session, change }).ok_or_else(wrong)
    }
}

impl fmt::Display for ApprovalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.session, self.change)
    }
}

impl TryFrom<String> for ApprovalId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ApprovalId> for String {
    fn from(id: ApprovalId) -> Self {
        id.to_string()
    }
}

crate::text::written_as_text!(AlertId, "One firing of an alert.");
crate::text::written_as_text!(SessionId, "Ten letters and digits.");
crate::text::written_as_text!(MemoryId, "Ten letters and digits.");
crate::text::written_as_text!(ApprovalId, "A session's id, a dash, and the number of its change.");
