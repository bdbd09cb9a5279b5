//! Gives each memory a vector, where an embeddings endpoint is configured.

use std::{sync::Arc, time::Duration};

use futures_util::future::try_join_all;

use crate::{
    alert::Target,
    catalog::config::Reader,
    loaded::InForce,
    memory::{Memory, Vector},
    metrics::Failure,
    model::Embedder,
    store::{Result, memories::Memories},
    text,
};

const BATCH: usize = 32;
const RETRY: Duration = Duration::from_secs(30);

pub struct Vectoriser {
    pub memories: Arc<Memories>,
    pub in_force: InForce,
}

/// A text that the server refuses gets an empty vector, which is close to nothing, and so holds no other up.
async fn embed(embedder: &Embedder, texts: &[String]) -> Result<Vec<Vector>, String> {
    if let Ok(vectors) = embedder.embed(texts).await {
        return Ok(vectors);
    }
    let mut vectors = Vec::new();
    for text in texts {
        match embedder.embed(std::slice::from_ref(text)).await {
            Ok(mut own) => vectors.append(&mut own),
            // It may be the server that has failed, and not the text.
            Err(_) => vectors.push(embedder.embed(&["ready".into()]).await.map(|_| Vector::of(&[]))?),
        }
    }
    Ok(vectors)
}

impl Vectoriser {
    pub async fn step(&self) -> Result<()> {
        let mut in_force = self.in_force.clone();
        in_force.0.mark_unchanged();
        let loaded = in_force.get();
        let Some(embedder) = &loaded.embedder else {
            in_force.reloaded().await;
            return Ok(());
        };
        if !self.memories.has_vectors_of(embedder.identity()) {
            self.memories.writer().await?.use_vectors_of(embedder.identity()).await?;
        }
        // What is kept from the model is kept from this one too.
        let may_leave =
            |_, target: Option<&Target>| target.is_none_or(|target| !loaded.catalog.withholds(target, Reader::Model));
        let batch = self
            .memories
            .get_all(&self.memories.look(|index| index.without_a_vector(&may_leave, BATCH)).await?)
            .await?;
        let redacted = |memory: &Memory| loaded.catalog.redactor.redact(&memory.searchable()).into_owned();
        let pause = match Vec::from_iter(batch.iter().map(redacted)).as_slice() {
            [] => None,
            texts => match embed(embedder, texts).await {
                Ok(vectors) => {
                    let writer = self.memories.writer().await?;
                    let puts = batch
                        .iter()
                        .zip(vectors)
                        .map(|(memory, vector)| writer.put_vector(memory, embedder.identity(), vector));
                    return try_join_all(puts).await.map(drop);
                }
                Err(why) => {
                    Failure::Memory.count();
                    tracing::warn!(
                        "new memories are found by their words alone, since the embeddings failed: {}",
                        text::visible(&loaded.catalog.redactor.redact(&why))
                    );
                    Some(RETRY)
                }
            },
        };
        tokio::select! {
            () = self.memories.written.notified(), if pause.is_none() => {}
            () = tokio::time::sleep(RETRY), if pause.is_some() => {}
            () = in_force.reloaded() => {}
        }
        Ok(())
    }
}
