//! Drives the real binary as its users do.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod approvals;
mod cli;
mod config;
mod durability;
mod fixture;
mod hosts;
mod intake;
mod main_job;
mod model;
mod playbooks;
mod recovery;
mod slack;
mod store;
