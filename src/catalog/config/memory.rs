//! What stanch learns, and how it is recalled.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{
    Config,
    check::{check_headers, check_http},
};
use crate::{
    alert::Target,
    catalog::{Catalog, Secret, config::Reader, yaml::Document},
    period::Period,
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MemoryConfig {
    /// How many memories are kept. With 0, nothing is learned or recalled.
    pub size: usize,
    /// How much of them a model is given for one alert or task.
    pub tokens: usize,
    /// Propose a known fix at once, with no model.
    pub repeats: bool,
    /// Have the model sum up each new kind of session that it worked on, and note facts.
    pub summaries: bool,
    /// How long after the session's end.
    pub summaries_after: Period,
    /// To search by meaning too.
    pub embeddings: Option<Embeddings>,
}

impl Default for MemoryConfig {
    fn default() -> Self {
        Self {
            size: 10_000,
            tokens: 400,
            repeats: true,
            summaries: true,
            summaries_after: Period::minutes(5),
            embeddings: None,
        }
    }
}

/// A server with OpenAI's `/embeddings`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Embeddings {
    /// The API's base, such as `https://api.openai.com/v1`.
    pub url: Url,
    /// The provider's name for the model.
    pub name: String,
    pub key: Option<Secret>,
    #[serde(default)]
    pub headers: IndexMap<String, Secret>,
    /// The cosine from which two texts count as close. It differs from model to model.
    #[serde(default = "close")]
    pub close: f32,
}

fn close() -> f32 {
    0.45
}

pub(super) fn check(config: &Config, document: &mut Document) {
    let Some(embeddings) = &config.memory.embeddings else { return };
    check_http("memory.embeddings.url", &embeddings.url, document);
    check_headers("memory.embeddings.headers", &embeddings.headers, document);
    if !(0.0..=1.0).contains(&embeddings.close) {
        document.note("memory.embeddings.close", "a cosine is from 0 to 1", "try 0.45");
    }
}

impl Catalog {
    /// Whether what was learned on `origin` may go into a session on `target`, which its model, its chat and all who see
    /// that target can read.
    pub fn may_carry(&self, origin: &Target, target: &Target) -> bool {
        let sees_it_too = |person: &String| !self.config.sees(person, target) || self.config.sees(person, origin);
        origin == target
            || (![Reader::Model, Reader::Chat].iter().any(|reader| self.withholds(origin, *reader))
                && self.config.people.keys().all(sees_it_too))
    }
}
