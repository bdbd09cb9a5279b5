//! The config, rules and playbooks: loaded and checked once, and pure from then on.

mod assessment;
mod built_in;
pub mod config;
mod cron;
mod examination;
mod filters;
mod guide;
mod inventory;
mod load;
mod loader;
mod needs;
pub mod operation;
mod playbook;
mod playbook_check;
mod playbook_test;
mod query;
mod recording;
mod route;
mod route_report;
mod rule;
pub mod schema;
mod secret;
mod site;
mod step_template;
mod template;
mod yaml;

use std::{fmt, path::PathBuf, sync::Arc};

use indexmap::IndexMap;
use serde::Serialize;

pub use assessment::{Assessment, Finding};
pub use built_in::source as built_in_playbook;
pub use config::{Config, Role};
pub use examination::{Examination, Hindrance};
pub use guide::Guide;
pub use load::load_policy;
pub use operation::Operation;
pub use playbook::{Likeness, Playbook, TargetKind};
pub use recording::Recording;
pub use route::{Miss, Route};
pub use route_report::Detail;
pub use rule::{Autonomy, Lull, OpenWindow, Rule, Schedule, Settings};
pub use secret::Secret;
pub use site::{NOWHERE, Place, Plan, Site};
pub use template::ProbeOutput;

use crate::{
    policy::{Policy, Redactor},
    text,
};

pub struct Catalog {
    pub config: Config,
    pub policy: Policy,
    pub redactor: Redactor,
    /// Those with a schedule, the operator's others, and then the built-in ones.
    pub rules: Vec<Rule>,
    pub playbooks: IndexMap<String, Arc<Playbook>>,
    /// Of the playbooks that are not built in.
    pub playbook_files: IndexMap<String, PathBuf>,
    /// Changes when any file that it was loaded from does.
    pub digest: String,
    /// What is sound, and cannot be what was meant.
    pub warnings: Vec<Problem>,
    index: rule::Index,
    inventory: inventory::Inventory,
}

/// A mistake in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    pub file: PathBuf,
    pub line: Option<u64>,
    pub message: String,
    pub fix: String,
}

#[derive(Debug, thiserror::Error)]
pub struct Problems(pub Vec<Problem>);

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} to fix", text::count(self.0.len(), "mistake"))?;
        self.0.iter().try_for_each(|problem| write!(f, "\n{problem}"))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}\n    {}", self.file.display(), self.message, self.fix)
    }
}
