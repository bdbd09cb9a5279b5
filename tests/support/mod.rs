//! What the integration tests run stanch against: real programs where they can be had, strict fakes elsewhere.
//!
//! Everything listens on loopback and stops when it is dropped. The fakes and the lab host's ports are served by
//! the test's own runtime, so a test must not block that runtime while it expects them to answer.

// Each test crate uses a different part.
#![allow(dead_code)]

pub mod agent;
pub mod browser;
pub mod cluster;
pub mod daemon;
pub mod host;
pub mod inventory;
mod json;
pub mod loki;
pub mod model;
pub mod monitoring;
pub mod nats;
pub mod programs;
pub mod recall;
pub mod relay;
pub mod server;
pub mod slack;
pub mod terminal;
pub mod wait;
