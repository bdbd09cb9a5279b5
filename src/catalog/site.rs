//! The policy as it applies on one host: what may be read there, and the exact form of a change.

use serde::{Deserialize, Serialize};

use super::config::Host;
use crate::{
    alert::HostName,
    period::Period,
    policy::{Judged, Level, Policy, Redactor, shell},
};

/// A host in the inventory. Nothing can connect without one.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub name: &'a HostName,
    pub entry: &'a Host,
    pub(super) policy: &'a Policy,
    pub(super) redactor: &'a Redactor,
}

/// A change as a playbook or the model wrote it.
pub struct Draft {
    pub run: String,
    pub verify: Option<String>,
    pub undo: Option<String>,
    pub settle: Period,
}

/// A change exactly as it is shown and run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub command: String,
    pub verify: Option<String>,
    pub undo: Option<String>,
    pub settle: Period,
}

pub const DEFAULT_SETTLE: Period = Period::seconds(60);

impl Site<'_> {
    pub fn judge(&self, command: &str) -> Judged {
        self.policy.judge(command, Some(self.name))
    }

    /// The command to run, if it is a read; otherwise why not.
    pub fn read(&self, command: &str) -> Result<String, String> {
        let Judged { command, verdict } = self.judge(command);
        if verdict.level == Level::Allow { Ok(command) } else { Err(verdict.reason) }
    }

    pub fn plan(&self, draft: &Draft) -> Result<Plan, String> {
        let change = |command: &str, role: &str| -> Result<String, String> {
            let command = self.permitted(command, role)?;
            Ok(if self.entry.sudo { shell::with_sudo(&command) } else { command })
        };
        Ok(Plan {
            command: change(&draft.run, "command")?,
            verify: draft.verify.as_deref().map(|verify| self.check(verify)).transpose()?,
            undo: draft.undo.as_deref().map(|undo| change(undo, "undo")).transpose()?,
            settle: draft.settle,
        })
    }

    /// Whether today's policy would still let people approve `plan`.
    pub fn permits(&self, plan: &Plan) -> Result<(), String> {
        self.permitted(&plan.command, "command")?;
        plan.undo.iter().try_for_each(|undo| self.permitted(undo, "undo").map(drop))?;
        plan.verify.iter().try_for_each(|verify| self.check(verify).map(drop))
    }

    fn permitted(&self, command: &str, role: &str) -> Result<String, String> {
        let Judged { command, verdict } = self.judge(command);
        // An approver must see the whole command, and chat must see no secret.
        if self.redactor.redact(&command) != command {
            return Err(format!("the {role} holds what looks like a secret, so it cannot be shown for approval"));
        }
        if verdict.level == Level::Deny {
            Err(format!("nobody may approve the {role}: {}", verdict.reason))
        } else {
            Ok(command)
        }
    }

    fn check(&self, verify: &str) -> Result<String, String> {
        self.read(verify).map_err(|reason| format!("the check must be a read, but {reason}"))
    }
}
