//! The models, and what each costs.

use std::num::NonZeroU32;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::{
    Config,
    check::{check_headers, check_http},
};
use crate::{
    catalog::{Secret, yaml::Document},
    text,
};

/// The name by which rules and fallbacks refer to `model`.
pub const DEFAULT_MODEL: &str = "default";
pub const SMALLEST_CONTEXT: u32 = 4000;
/// stanch fills these in.
const OWN_FIELDS: [&str; 7] = ["model", "messages", "input", "instructions", "system", "tools", "stream"];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Model {
    #[serde(default)]
    pub api: ModelApi,
    /// The API's base, such as `https://api.openai.com/v1`. Its query is kept.
    pub url: Url,
    /// The provider's name for the model.
    pub name: String,
    pub key: Option<Secret>,
    /// Added to each request, such as Azure's `api-key`.
    #[serde(default)]
    pub headers: IndexMap<String, Secret>,
    /// Fields added to each request, such as `reasoning_effort`.
    #[serde(default)]
    pub body: Map<String, Value>,
    /// How many tokens it can hold. Set it for a local server, which may cut a longer request in silence.
    #[serde(default = "context")]
    pub context: NonZeroU32,
    /// Mark the prompt for the provider's cache.
    #[serde(default = "super::yes")]
    pub cache: bool,
    pub prices: Option<Prices>,
    /// The name of the model to go on with when this one fails.
    pub fallback: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ModelApi {
    #[default]
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
}

/// For a million tokens, in one currency of your choice.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    /// By default, that of `input`.
    pub cache_read: Option<f64>,
    /// By default, that of `input`.
    pub cache_write: Option<f64>,
}

fn context() -> NonZeroU32 {
    const { NonZeroU32::new(100_000).unwrap() }
}

impl Config {
    /// Each with the name by which rules refer to it.
    pub fn all_models(&self) -> impl Iterator<Item = (&str, &Model)> {
        let named = self.models.iter().map(|(name, model)| (name.as_str(), model));
        self.model.iter().map(|model| (DEFAULT_MODEL, model)).chain(named)
    }

    pub fn model_named(&self, name: &str) -> Option<&Model> {
        self.all_models().find(|(known, _)| *known == name).map(|(_, model)| model)
    }

    /// Notes a mistake at `at` unless there is such a model.
    pub(in crate::catalog) fn require_model(&self, name: &str, at: &str, document: &mut Document) {
        if self.model_named(name).is_none() {
            document.note(
                at,
                format!("there is no model `{name}`"),
                text::suggest(name, self.all_models().map(|(name, _)| name)),
            );
        }
    }
}

/// Where a model's keys are in the config.
pub fn place_of_model(name: &str) -> String {
    if name == DEFAULT_MODEL { "model".into() } else { format!("models.{name}") }
}

pub(super) fn check(config: &Config, document: &mut Document) {
    if config.models.contains_key(DEFAULT_MODEL) {
        document.note("models.default", "`default` is the name of `model`", "move it there, or rename it");
    }
    let has_a_cost_limit = config.limits.cost_per_day.or(config.limits.cost_per_session).is_some();
    for (name, model) in config.all_models() {
        let at = |key: &str| format!("{}.{key}", place_of_model(name));
        check_http(&at("url"), &model.url, document);
        check_headers(&at("headers"), &model.headers, document);
        for field in model.body.keys().filter(|field| OWN_FIELDS.contains(&field.as_str())) {
            document.note(&at(&format!("body.{field}")), format!("stanch sets `{field}` itself"), "remove it");
        }
        if model.context.get() < SMALLEST_CONTEXT {
            document.note(
                &at("context"),
                format!("stanch needs a context of {SMALLEST_CONTEXT} tokens"),
                "give the model more",
            );
        }
        match model.prices {
            None if has_a_cost_limit => {
                document.note(
                    &at("prices"),
                    "a limit on cost needs each model's `prices`",
                    "add `prices: {input: 2.5, output: 10}`, or zeros",
                );
            }
            Some(Prices { input, output, cache_read, cache_write })
                if [input, output].into_iter().chain(cache_read).chain(cache_write).any(|price| price < 0.0) =>
            {
                document.note(&at("prices"), "a price is below zero", "write what a million tokens cost");
            }
            Some(_) | None => {}
        }
        let Some(fallback) = model.fallback.as_deref() else { continue };
        if !document.is_damaged("models") {
            config.require_model(fallback, &at("fallback"), document);
        }
        let chain = std::iter::successors(Some(fallback), |name| config.model_named(name)?.fallback.as_deref());
        if chain.take(config.models.len() + 1).any(|later| later == name) {
            document.note(&at("fallback"), "the fallbacks lead back to this model", "let the last have none");
        }
    }
}
