//! The tools that the model is offered. Those for hosts and those for Kubernetes never appear together.
//!
//! Every byte here is sent with every request.

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};
use serde_json::{Value, json};

use super::{Session, Tool, plan, team};
use crate::{
    alert::{Kind, Target},
    catalog::{Config, operation::KUBERNETES_TOOLS},
};

/// A small model copies the example into its report, where this gives it away.
pub(super) const EXAMPLE: &str = "NAME.log";

/// The tools that read or change something. Metrics, logs and MCP reach beyond the target, so a `confined` talk has none.
pub fn steps_for(target: &Target, config: &Config, confined: bool) -> Vec<&'static str> {
    let own: &[_] = match target {
        Target::None => &[],
        Target::Host(_) => &["ssh_execute"],
        Target::Object(object) if object.kind == Kind::Node => &["kubernetes_get", "kubernetes_action"],
        Target::Object(object) if object.kind.is_only_read() => &["kubernetes_get", "pod_logs"],
        Target::Object(_) => &KUBERNETES_TOOLS,
    };
    let beside = [
        ("query_metrics", config.prometheus.is_some()),
        ("list_metrics", config.prometheus.is_some()),
        ("query_logs", config.model_may_query_logs()),
        ("mcp_describe", !config.mcp.is_empty()),
        ("mcp_call", !config.mcp.is_empty()),
    ];
    own.iter()
        .copied()
        .chain(beside.into_iter().filter(|(_, is_there)| *is_there && !confined).map(|(name, _)| name))
        .collect()
}

impl Session {
    /// A lead has none, and looks only through its team.
    pub(super) fn step_tools(&self, config: &Config) -> Vec<&'static str> {
        let mut steps = steps_for(&self.target, config, self.conversation.confined);
        steps.retain(|name| !(self.leads() || (self.only_reads() && *name == "kubernetes_action")));
        steps
    }

    pub(super) fn tool_names(&self, config: &Config) -> Vec<&'static str> {
        let others = [
            ("plan", self.plan.is_some()),
            ("delegate", self.leads()),
            ("analyze_output", true),
            ("run_remedy", self.target != Target::None && !self.only_reads()),
            ("report", true),
        ];
        let others = others.into_iter().filter(|(_, is_offered)| *is_offered).map(|(name, _)| name);
        self.step_tools(config).into_iter().chain(others).collect()
    }

    /// `mcp_tools` lists the names of the MCP servers' tools.
    pub(super) fn tools(&self, config: &Config, mcp_tools: &str) -> Vec<Tool> {
        let mut steps: Vec<_> = of_targets().into_iter().chain(of_sources(mcp_tools)).chain(of_any_session()).collect();
        for step in steps.iter_mut().filter(|tool| self.plan.is_some() && tool.name != "report") {
            step.parameters["properties"]["item"] = described("integer", "The plan's item that this is for");
        }
        let (all, offered) = (steps.into_iter().chain([plan::tool(), team::tool()]), self.tool_names(config));
        all.filter(|tool| offered.contains(&tool.name.as_str())).collect()
    }
}

/// Models also give a list as JSON in a string.
pub(super) fn maybe_as_text<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(json) => serde_json::from_str(&json),
        value => serde_json::from_value(value),
    }
    .map_err(D::Error::custom)
}

pub(super) fn reaches_beyond_its_target(tool: &Tool) -> bool {
    of_sources("").iter().any(|source| source.name == tool.name)
}

pub(super) fn tool(name: &str, purpose: &str, example: Value, properties: Value, required: &[&str]) -> Tool {
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    Tool { name: name.into(), description: format!("{purpose} Example: {example}"), parameters }
}

fn of_type(kind: &str) -> Value {
    json!({"type": kind})
}

fn described(kind: &str, description: &str) -> Value {
    json!({"type": kind, "description": description})
}

fn alert() -> Value {
    described("integer", "With several alerts: which one")
}

fn of_targets() -> [Tool; 5] {
    let (string, integer) = (of_type("string"), of_type("integer"));
    let verify = described("string", "For a change: a read that fails now, and exits 0 once fixed");
    let undo = described("string", "For a change: the command that reverses it");
    let actions = ["restart", "rollback", "scale", "set_image", "set_resources", "delete_pod", "cordon", "uncordon"];
    [
        tool(
            "ssh_execute",
            "Run a POSIX sh command on the host. It must end by itself.",
            json!({"command": "journalctl -u nginx -n 50", "reason": "See why it stopped"}),
            json!({"command": string, "reason": string, "verify": verify, "undo": undo, "alert": alert()}),
            &["command", "reason"],
        ),
        tool(
            "kubernetes_get",
            "Describe an object of this namespace, or list a kind. With no arguments, the target.",
            json!({"kind": "pods", "selector": "app=web"}),
            json!({"kind": string, "name": string, "selector": string}),
            &[],
        ),
        tool(
            "pod_logs",
            "Read a container's log; by default, the least healthy one's.",
            json!({"since": "10m", "tail": 200}),
            json!({"pod": string, "container": string, "previous": of_type("boolean"), "since": string, "tail": integer}),
            &[],
        ),
        tool(
            "pod_execute",
            "Run a POSIX sh command in a pod of the target. It must end by itself.",
            json!({"command": "df -h", "reason": "See free space"}),
            json!({"command": string, "pod": string, "container": string, "reason": string, "verify": verify, "undo": undo, "alert": alert()}),
            &["command", "reason"],
        ),
        tool(
            "kubernetes_action",
            "Propose a change to the target. Give only that action's arguments; its check and undo are added.",
            json!({"action": "set_resources", "memory_limit": "512Mi", "reason": "It needs 400Mi"}),
            json!({
                "action": {"type": "string", "enum": actions}, "revision": integer, "replicas": integer,
                "container": string, "image": string, "memory_limit": string, "memory_request": string,
                "cpu_limit": string, "cpu_request": string, "pod": string, "reason": string, "alert": alert(),
            }),
            &["action", "reason"],
        ),
    ]
}

fn of_sources(mcp_tools: &str) -> [Tool; 5] {
    let string = of_type("string");
    [
        tool(
            "query_metrics",
            "Run PromQL: now, or over the last `range`.",
            json!({"query": "node_load1", "range": "1h"}),
            json!({"query": string, "range": string}),
            &["query"],
        ),
        tool(
            "list_metrics",
            "List the metrics and labels of a selector, or the values of one `label`.",
            json!({"selector": "{job='node'}"}),
            json!({"selector": string, "label": string}),
            &[],
        ),
        tool(
            "query_logs",
            "Run LogQL in Loki.",
            json!({"query": "{app=`web`} |= `error`", "since": "30m"}),
            json!({"query": string, "since": string, "limit": of_type("integer")}),
            &["query"],
        ),
        tool(
            "mcp_describe",
            "Get a tool's description and arguments before you call it, or a server's tools.",
            json!({"tool": "SERVER.TOOL"}),
            json!({"tool": string}),
            &["tool"],
        ),
        tool(
            "mcp_call",
            &format!("Call one of: {mcp_tools}."),
            json!({"tool": "SERVER.TOOL", "arguments": "{}", "reason": "Find deploys"}),
            // Gemini refuses an object whose properties are not listed.
            json!({"tool": string, "arguments": described("string", "A JSON object"), "reason": string, "alert": alert()}),
            &["tool", "reason"],
        ),
    ]
}

fn of_any_session() -> [Tool; 3] {
    let (string, integer) = (of_type("string"), of_type("integer"));
    let evidence =
        json!({"type": "object", "properties": {"step": integer, "quote": string}, "required": ["step", "quote"]});
    [
        tool(
            "analyze_output",
            "Search a step's output by regex, count the matches, or read `lines` from `from_line`.",
            json!({"step": 2, "pattern": "status=(5..)", "count": true}),
            json!({"step": integer, "pattern": string, "count": of_type("boolean"), "from_line": integer, "lines": integer}),
            &["step"],
        ),
        tool(
            "run_remedy",
            "Propose a listed remedy.",
            json!({"name": "restart", "reason": "It was killed once, and the cause has passed"}),
            json!({"name": string, "reason": string, "alert": alert()}),
            &["name", "reason"],
        ),
        tool(
            "report",
            "End with the cause in one sentence. Propose any change first. Copy each quote exactly from a step's output.",
            json!({"cause": format!("{EXAMPLE} fills /var"), "confidence": "high", "evidence": [{"step": 1, "quote": format!("40G {EXAMPLE}")}], "next": format!("Rotate {EXAMPLE}")}),
            json!({
                "cause": string, "confidence": {"type": "string", "enum": ["low", "medium", "high"]},
                "evidence": {"type": "array", "items": evidence}, "next": described("string", "What a person should do"),
            }),
            &["cause", "confidence"],
        ),
    ]
}
