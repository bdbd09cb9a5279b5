//! The policy as it applies to one target: what may be read there, and the exact form of a change.

use serde::{Deserialize, Serialize};

use super::{
    Config, Operation,
    config::{Cluster, Host, Reader},
    operation::McpCall,
};
use crate::{
    alert::{HostName, Kind, Labels, Object, Target},
    period::Period,
    policy::{Level, Policy, Redactor, Verdict, shell},
};

pub const NOWHERE: &str = "with no target, there is nowhere to run it";

/// A target in the inventory. Nothing can connect without one.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub target: &'a Target,
    pub place: Place<'a>,
    pub config: &'a Config,
    pub policy: &'a Policy,
    pub redactor: &'a Redactor,
}

#[derive(Clone, Copy)]
pub enum Place<'a> {
    Host(&'a HostName, &'a Host),
    Cluster(&'a Object, &'a Cluster),
    Nowhere,
}

/// A change: first as a playbook or the model wrote it, and in the end exactly as it is shown and run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub command: Operation,
    pub verify: Option<Operation>,
    pub undo: Option<Operation>,
    pub settle: Period,
    /// The check must keep passing this long, even if its rule asks for less.
    #[serde(default)]
    pub least_hold: Period,
    /// Of an action: each field, before and after.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preview: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn new(command: Operation, verify: Option<Operation>, undo: Option<Operation>, settle: Period) -> Self {
        Self { command, verify, undo, settle, least_hold: Period::default(), preview: Vec::new(), warnings: Vec::new() }
    }

    /// Whether a person would take the two for one change. An action holds the time at which it was prepared.
    pub fn is_like(&self, other: &Self) -> bool {
        self.command.to_string() == other.command.to_string()
    }
}

impl Site<'_> {
    /// How long a check may take to pass, where nothing else says.
    pub fn settle(&self) -> Period {
        match self.place {
            Place::Host(..) | Place::Nowhere => Period::seconds(60),
            Place::Cluster(_, cluster) => cluster.settle,
        }
    }

    /// What a template sees as `target`.
    pub(super) fn fields(&self) -> Labels {
        let fields = match self.place {
            Place::Nowhere => vec![("kind", "none")],
            Place::Host(name, _) => vec![("kind", "host"), ("name", name.as_str())],
            Place::Cluster(object, cluster) => {
                vec![
                    ("kind", object.kind.as_str()),
                    ("name", &object.name),
                    ("namespace", &object.namespace),
                    ("cluster", &cluster.name),
                ]
            }
        };
        fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Whether a probe may try `sudo -n`. An account that is kept for reads is meant to have none.
    pub(super) fn reads_with_sudo(&self) -> bool {
        matches!(self.place, Place::Host(_, host) if host.sudo && host.ssh.as_ref().is_none_or(|ssh| ssh.reads.is_none()))
    }

    pub fn withholds(&self, from: Reader) -> bool {
        match self.place {
            Place::Nowhere => false,
            Place::Host(_, host) => host.withhold.contains(&from),
            Place::Cluster(object, cluster) => {
                cluster.withhold.get(&object.namespace).is_some_and(|readers| readers.contains(&from))
            }
        }
    }

    /// The operation in the form that would run, and the verdict on that form.
    pub fn judge(&self, operation: &Operation) -> (Operation, Verdict) {
        let mut operation = operation.clone();
        let verdict = match (self.place, &operation) {
            (_, Operation::Query(_)) => Some(Verdict::allow()),
            (_, Operation::Mcp(McpCall { server, tool, .. })) => Some(match self.config.mcp.get(server) {
                Some(config) if config.is_a_read(tool) => Verdict::allow(),
                Some(_) => Verdict::ask(format!("`{tool}` is not under `mcp.{server}.reads`")),
                None => Verdict::deny(format!("there is no MCP server `{server}`")),
            }),
            (Place::Nowhere, _) => Some(Verdict::deny(NOWHERE)),
            (Place::Host(..), Operation::Shell(_)) => None,
            (Place::Host(..), _) => Some(Verdict::deny("Kubernetes tools do not work on a host")),
            (Place::Cluster(..), Operation::Shell(_)) => {
                Some(Verdict::deny("a command runs in a cluster only through `pod_execute`"))
            }
            (Place::Cluster(..), Operation::Get(_) | Operation::Logs(_) | Operation::Ready { .. }) => {
                Some(Verdict::allow())
            }
            (Place::Cluster(Object { kind, .. }, _), _) if kind.is_only_read() => {
                Some(Verdict::deny(format!("the session of a {} only reads", kind.as_str())))
            }
            // Whoever may run anything in a pod can change it, so even a read there needs the right to.
            (Place::Cluster(_, cluster), _) if !cluster.changes => Some(Verdict::deny(format!(
                "the cluster {} has `changes: false`, which allows no action and no command in a pod",
                cluster.name
            ))),
            (Place::Cluster(Object { kind: Kind::Node, .. }, _), Operation::Exec(_)) => {
                Some(Verdict::deny("a node's session runs no commands in pods"))
            }
            (Place::Cluster(Object { kind: Kind::Node, .. }, cluster), _) if !cluster.change_nodes => {
                Some(Verdict::deny(format!("the cluster {} does not have `change_nodes: true`", cluster.name)))
            }
            (Place::Cluster(..), Operation::Exec(_)) => None,
            (Place::Cluster(..), _) => Some(Verdict::ask("an action is always a change")),
        };
        let verdict = match (verdict, operation.command_mut()) {
            (None, Some(command)) => {
                let judged = self.policy.judge(command, self.target.host());
                *command = judged.command;
                judged.verdict
            }
            (verdict, _) => verdict.unwrap_or_else(|| Verdict::deny("it is no command")),
        };
        (operation, verdict)
    }

    /// The operation to run, if it is a read; otherwise why not.
    pub fn read(&self, operation: &Operation) -> Result<Operation, String> {
        let (operation, verdict) = self.judge(operation);
        if verdict.level == Level::Allow { Ok(operation) } else { Err(verdict.reason) }
    }

    /// The plan as the policy would let people approve it, with `sudo` where the host asks for it.
    pub fn plan(&self, draft: &Plan) -> Result<Plan, String> {
        let mut plan = self.permits(draft)?;
        if matches!(self.place, Place::Host(_, host) if host.sudo) {
            for command in [&mut plan.command].into_iter().chain(&mut plan.undo).filter_map(Operation::command_mut) {
                *command = shell::with_sudo(command);
            }
        }
        Ok(plan)
    }

    pub fn permits(&self, plan: &Plan) -> Result<Plan, String> {
        let check = |verify| self.read(verify).map_err(|reason| format!("the check must be a read, but {reason}"));
        Ok(Plan {
            command: self.permitted(&plan.command, "command")?,
            verify: plan.verify.as_ref().map(check).transpose()?,
            undo: plan.undo.as_ref().map(|undo| self.permitted(undo, "undo")).transpose()?,
            ..plan.clone()
        })
    }

    fn permitted(&self, operation: &Operation, role: &str) -> Result<Operation, String> {
        let (mut operation, verdict) = self.judge(operation);
        let written = if let Operation::Mcp(_) = operation {
            Some(operation.to_string())
        } else {
            operation.command_mut().cloned()
        };
        // An approver must see the whole command, and chat must see no secret.
        if written.is_some_and(|command| self.redactor.redact(&command) != command) {
            return Err(format!("the {role} holds what looks like a secret, so it cannot be shown for approval"));
        }
        if verdict.level == Level::Deny {
            Err(format!("nobody may approve the {role}: {}", verdict.reason))
        } else {
            Ok(operation)
        }
    }
}
