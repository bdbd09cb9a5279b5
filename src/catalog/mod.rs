//! The config, rules and playbooks: loaded and checked once, and pure from then on.

pub mod config;
mod config_check;
mod inventory;
mod load;
mod playbook;
mod playbook_check;
mod rule;
mod secret;
mod site;
mod template;
mod yaml;

use std::{fmt, path::PathBuf, sync::Arc};

use indexmap::IndexMap;
use serde::Serialize;

pub use config::{Config, Role};
pub use load::load_policy;
pub use playbook::{Assessment, Finding, Playbook, ProbeOutputs};
pub use rule::{Autonomy, Rule, Settings};
pub use secret::Secret;
pub use site::{DEFAULT_SETTLE, Draft, Plan, Site};
pub use template::ProbeOutput;

use crate::{
    alert::{Labels, Target},
    policy::{Policy, Redactor},
    text,
};

pub struct Catalog {
    pub config: Config,
    pub policy: Policy,
    pub redactor: Redactor,
    /// The operator's, and then the built-in ones.
    pub rules: Vec<Rule>,
    pub playbooks: IndexMap<String, Arc<Playbook>>,
    /// Changes when any file that it was loaded from does.
    pub digest: String,
    inventory: inventory::Inventory,
}

/// Where an alert goes.
pub struct Route<'a> {
    pub rule: Option<&'a Rule>,
    pub target: Option<Target>,
    /// The playbook to run, or the reason why the alert opens no session.
    pub playbook: Result<&'a Arc<Playbook>, String>,
}

impl Catalog {
    pub fn site<'a>(&'a self, target: &'a Target) -> Result<Site<'a>, String> {
        let name = target.host();
        match self.inventory.entry_for(name).and_then(|index| self.config.hosts.get(index)) {
            Some(entry) => Ok(Site { name, entry, policy: &self.policy, redactor: &self.redactor }),
            None => Err(format!("{name} is not under `hosts` in the config")),
        }
    }

    /// Of a host that has left the inventory, nothing more is shown.
    pub fn withholds(&self, target: &Target, from: config::Reader) -> bool {
        self.site(target).ok().is_none_or(|site| site.entry.withhold.contains(&from))
    }

    pub fn route(&self, labels: &Labels) -> Route<'_> {
        let rule = self.rules.iter().find(|rule| rule.matches(labels));
        let target = Target::of(labels);
        let playbook = rule.ok_or_else(|| "no rule matches it".to_owned()).and_then(|rule| {
            let playbook = rule.playbook.as_ref().and_then(|name| self.playbooks.get(name));
            let playbook = playbook.ok_or_else(|| format!("the rule `{}` ignores it", rule.name))?;
            self.site(target.as_ref().map_err(|why| (*why).to_owned())?).map(|_| playbook)
        });
        Route { rule, target: target.ok(), playbook }
    }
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
        self.0.iter().try_for_each(|Problem { file, line, message, fix }| {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            write!(f, "\n{}{line}: {message}\n    {fix}", file.display())
        })
    }
}
