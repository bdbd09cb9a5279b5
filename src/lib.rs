//! stanch takes an alert, looks at the affected host, says what is wrong, and fixes it when a person says yes.
//!
//! Imports point one way: `cli` and `web` → `engine`, `intake`, `worker`, `chat` → `silences`, `loaded` → `tools`,
//! `model`, `store`, `http` → `session`, `catalog`, `policy`, `alert`. The last four do no I/O once loaded.

pub mod alert;
pub mod catalog;
pub mod chat;
pub mod cli;
pub mod engine;
pub mod evolver;
pub mod http;
pub mod intake;
pub mod loaded;
pub mod memory;
pub mod metrics;
pub mod model;
pub mod output;
pub mod period;
pub mod policy;
pub mod session;
pub mod silences;
pub mod store;
pub mod text;
pub mod tools;
pub mod web;
pub mod worker;
