//! Drives the real binary as its users do.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod approvals;
mod authoring;
mod cli;
mod config;
mod console;
mod control;
mod durability;
mod evidence;
mod fixture;
mod hosts;
mod intake;
mod kubernetes;
mod main_job;
mod mcp;
mod memory;
mod metrics;
mod model;
mod nats;
mod playbooks;
mod policy;
mod prometheus;
mod providers;
mod reasoning;
mod recovery;
mod reload;
mod replies;
mod route;
mod secrets;
mod senders;
mod silences;
mod slack;
mod ssh_access;
mod store;
mod storms;
mod terminal;
mod time;
