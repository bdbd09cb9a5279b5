//! How well and how fast memory is recalled. `docs/memory.md` has the method and the figures.
//!
//! With `STANCH_EMBEDDINGS_URL` and `STANCH_EMBEDDINGS_NAME`, it also measures that model's vectors.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use jiff::Timestamp;
use serde_json::json;
use stanch::{
    memory::{Index, Memory, Query, Vector},
    model::Embedder,
};
use support::recall::{Line, lines, memory};

const MANY: usize = 100_000;
const CLOSE: f32 = 0.45;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let lines = lines();
    let endpoint = std::env::var("STANCH_EMBEDDINGS_URL").ok().zip(std::env::var("STANCH_EMBEDDINGS_NAME").ok());
    let embedder =
        endpoint.map(|(url, name)| Embedder::new(serde_json::from_value(json!({"url": url, "name": name})).unwrap()));
    for with_keywords in [false, true] {
        println!("{} a model's keywords", if with_keywords { "With" } else { "Without" });
        let (memories, mut index) =
            (Vec::from_iter(lines.iter().filter_map(|line| line.as_memory(with_keywords))), Index::default());
        memories.iter().for_each(|memory| index.put(memory));
        score("words", &index, &lines, true, &[]);
        let Some(embedder) = &embedder else { continue };
        let of_memories = embed(embedder, memories.iter().map(Memory::searchable).collect()).await;
        memories.iter().zip(of_memories).for_each(|(memory, vector)| index.set_vector(&memory.id, vector));
        let of_queries = embed(embedder, lines.iter().map(|line| line.query.clone()).collect()).await;
        score("vectors", &index, &lines, false, &of_queries);
        score("both", &index, &lines, true, &of_queries);
    }
    if !cfg!(debug_assertions) {
        for size in [MANY / 10, MANY] {
            time(&lines, size);
        }
    }
}

async fn embed(embedder: &Embedder, texts: Vec<String>) -> Vec<Vector> {
    let mut vectors = Vec::new();
    for batch in texts.chunks(32) {
        vectors.extend(embedder.embed(batch).await.unwrap());
    }
    vectors
}

fn score(name: &str, index: &Index, lines: &[Line], by_words: bool, vectors: &[Vector]) {
    for (half, parity) in [("tuned on", 0), ("held out", 1)] {
        let (mut found, mut chinese, mut silent) = (Vec::new(), Vec::new(), Vec::new());
        for (place, line) in lines.iter().enumerate().filter(|(place, _)| place % 2 == parity) {
            let (text, vector) =
                (if by_words { line.query.as_str() } else { "" }, vectors.get(place).map(|vector| (vector, CLOSE)));
            let hits = index.search(
                &Query { text, vector, target: None, is_a_persons: false, now: Timestamp::now() },
                &|_, _| true,
                3,
            );
            let Some(wanted) = line.as_memory(false) else {
                silent.push(hits.is_empty());
                continue;
            };
            found.push(hits.iter().any(|hit| hit.id == wanted.id));
            chinese.extend(found.last().filter(|_| line.query.chars().any(|c| c >= '\u{4e00}')));
        }
        let share = |all: &[bool]| format!("{} of {}", all.iter().filter(|one| **one).count(), all.len());
        println!(
            "  {name}, {half}: {} in the first three ({} in Chinese); nothing for {} unrelated",
            share(&found),
            share(&chinese),
            share(&silent)
        );
    }
}

/// Each is two halves of real ones, so that words are as common as they are there.
fn time(lines: &[Line], size: usize) {
    let (mut random, mut index) = (fastrand::Rng::with_seed(1), Index::default());
    let texts: Vec<_> =
        lines.iter().filter_map(|line| Some((&line.alert, line.memory.as_ref()?, &line.keywords))).collect();
    let memories: Vec<_> = (0..size)
        .map(|number| {
            let [(alert, one, keywords), (_, other, _)] = [(); 2].map(|()| texts[random.usize(..texts.len())]);
            let halves = format!(
                "{} {}",
                &one[..one.floor_char_boundary(one.len() / 2)],
                &other[other.floor_char_boundary(other.len() / 2)..]
            );
            memory(&format!("host/web-{}", number % 2000), alert, &format!("{halves} {number}"), keywords)
        })
        .collect();
    let began = Instant::now();
    memories.iter().for_each(|memory| index.put(memory));
    println!("{size} memories: indexed in {:.1?}", began.elapsed());
    for dimensions in [0, 384, 1536] {
        let mut vector = || Vector::of(&Vec::from_iter((0..dimensions).map(|_| random.f32() - 0.5)));
        memories.iter().filter(|_| dimensions > 0).for_each(|memory| index.set_vector(&memory.id, vector()));
        let (vector, target) = (vector(), "host/web-7".parse().unwrap());
        let search = |line: &Line| {
            let (began, vector) = (Instant::now(), (dimensions > 0).then_some((&vector, CLOSE)));
            std::hint::black_box(index.search(
                &Query { text: &line.query, vector, target: Some(&target), is_a_persons: false, now: Timestamp::now() },
                &|_, _| true,
                5,
            ));
            began.elapsed()
        };
        let mut times: Vec<_> = lines.iter().map(search).collect();
        times.sort();
        println!(
            "  {dimensions} dimensions: median {:.1?}, 99th percentile {:.1?}",
            times[times.len() / 2],
            times[times.len() * 99 / 100]
        );
    }
}
