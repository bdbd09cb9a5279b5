//! OpenAI's `/embeddings`, and the many servers that copy it.

use std::{sync::OnceLock, time::Duration};

use serde::Deserialize;
use serde_json::json;

use crate::{catalog::config::Embeddings, http, memory::Vector, text};

const TIMEOUT: Duration = Duration::from_secs(60);
/// Small models take 256 to 512 tokens, and some servers refuse more.
const MAX_CHARS: usize = 800;

pub struct Embedder {
    pub config: Embeddings,
    client: OnceLock<Result<reqwest::Client, String>>,
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Embedder {
    pub fn new(config: Embeddings) -> Self {
        Self { config, client: OnceLock::new() }
    }

    /// Vectors can be compared only with those of the same.
    pub fn identity(&self) -> &str {
        &self.config.name
    }

    /// One for each text. The error is not yet redacted.
    pub async fn embed(&self, texts: &[String]) -> Result<Vec<Vector>, String> {
        let Embeddings { url, name, key, headers, .. } = &self.config;
        let client = self.client.get_or_init(|| http::client(url, TIMEOUT)).as_ref().map_err(String::clone)?;
        let input: Vec<_> = texts.iter().map(|text| text::clip(text, MAX_CHARS)).collect();
        let request = client
            .post(http::join(url, "embeddings"))
            .headers(http::headers(headers))
            .json(&json!({"model": name, "input": input}));
        let response = key
            .iter()
            .fold(request, |request, key| request.bearer_auth(key.expose()))
            .send()
            .await
            .map_err(http::describe)?;
        let (status, body) = (response.status(), http::body(response).await?);
        if !status.is_success() {
            return Err(format!("it answered {status}: {}", text::first_words(&String::from_utf8_lossy(&body))));
        }
        let answer = serde_json::from_slice(&body).ok().filter(|answer: &Answer| answer.data.len() == texts.len());
        let Answer { mut data } =
            answer.ok_or("its answer has no vector for each text. Check `memory.embeddings.url`")?;
        data.sort_by_key(|item| item.index);
        Ok(data.iter().map(|item| Vector::of(&item.embedding)).collect())
    }
}
