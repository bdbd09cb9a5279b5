//! The model-labelled memories and queries under `tests/data/recall`.

use serde::Deserialize;
use stanch::memory::{Content, Fact, Kind, Lesson, Memory};

#[derive(Clone, Deserialize)]
pub struct Line {
    pub target: Option<String>,
    #[serde(default)]
    pub alert: String,
    /// With none, nothing is relevant to the query.
    pub memory: Option<String>,
    /// By a model that saw the memory alone, and was asked as stanch asks.
    #[serde(default)]
    pub keywords: String,
    pub query: String,
}

/// Ranking may be tuned on those at even places. The others are only ever counted.
pub fn lines() -> Vec<Line> {
    let files = [include_str!("../data/recall/hosts.jsonl"), include_str!("../data/recall/workloads.jsonl")];
    files.iter().flat_map(|file| file.lines()).map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn memory(target: &str, alert: &str, text: &str, keywords: &str) -> Memory {
    let mut memory = Memory::new(Kind::Fact, &target.parse().unwrap(), alert, text);
    let content = Content::Fact(Fact { text: text.into(), by: None, context: keywords.into() });
    memory.learn(Lesson { at: jiff::Timestamp::now(), session: None, episode: 0, content });
    memory
}

impl Line {
    pub fn as_memory(&self, with_keywords: bool) -> Option<Memory> {
        Some(memory(
            self.target.as_ref()?,
            &self.alert,
            self.memory.as_ref()?,
            if with_keywords { &self.keywords } else { "" },
        ))
    }
}
