//! The tools that the model is offered. Those for hosts and those for Kubernetes never appear together.

use serde_json::{Value, json};

use super::Tool;
use crate::{
    alert::{Kind, Target},
    catalog::operation::KUBERNETES_TOOLS,
};

/// The tools that read or change the target.
pub fn steps_for(target: &Target) -> &'static [&'static str] {
    match target {
        Target::None => &[],
        Target::Host(_) => &["ssh_execute"],
        Target::Object(object) if object.kind == Kind::Node => &["kubernetes_get", "kubernetes_action"],
        Target::Object(_) => &KUBERNETES_TOOLS,
    }
}

pub fn tools_for(target: &Target) -> Vec<Tool> {
    let offered =
        |tool: &Tool| steps_for(target).iter().chain(&["run_remedy", "report"]).any(|name| tool.name == *name);
    all().into_iter().filter(offered).collect()
}

fn all() -> [Tool; 7] {
    let string = |description: &str| json!({"type": "string", "description": description});
    let integer = |description: &str| json!({"type": "integer", "description": description});
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| Tool {
        name: name.into(),
        description: description.into(),
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    };
    let why = string("For a change: the cause, and why this helps, in one sentence");
    let alert = integer("For a change, when there are several alerts: its number");
    let verify = string("For a change: a read that fails now, and exits 0 once the fault is gone");
    let undo = string("For a change: the command that reverses it, if there is one");
    let least_healthy = string("By default, the least healthy");
    let actions = ["restart", "rollback", "scale", "set_image", "set_resources", "delete_pod", "cordon", "uncordon"];
    [
        tool(
            "ssh_execute",
            "Run a POSIX sh command on the host. It must end by itself.",
            json!({
                "command": string("Such as: journalctl -u nginx -n 50"),
                "reason": why, "verify": verify, "undo": undo, "alert": alert,
            }),
            &["command", "reason"],
        ),
        tool(
            "kubernetes_get",
            "Describe one object of this namespace with its events, or list a kind. With no arguments, the target.",
            json!({"kind": string("Such as: pods"), "name": {"type": "string"}, "selector": string("Such as: app=web")}),
            &[],
        ),
        tool(
            "pod_logs",
            "Read the end of a container's log.",
            json!({
                "pod": least_healthy, "container": least_healthy,
                "previous": {"type": "boolean", "description": "The run before the last restart"},
                "since": string("Such as: 10m"), "tail": integer("Lines; 100 by default"),
            }),
            &[],
        ),
        tool(
            "pod_execute",
            "Run a POSIX sh command in one of the target's pods. It must end by itself.",
            json!({
                "command": string("Such as: df -h"), "pod": least_healthy, "container": least_healthy,
                "reason": why, "verify": verify, "undo": undo, "alert": alert,
            }),
            &["command", "reason"],
        ),
        tool(
            "kubernetes_action",
            "Propose a change to the target. Its check and undo are added for you. Give only that action's arguments.",
            json!({
                "action": {"type": "string", "enum": actions},
                "revision": integer("rollback; by default, the last good one"), "replicas": integer("scale"),
                "container": string("set_image, set_resources"), "image": string("set_image"),
                "memory_limit": string("set_resources, such as 512Mi"), "memory_request": string("set_resources"),
                "cpu_limit": string("set_resources, such as 500m"), "cpu_request": string("set_resources"),
                "pod": string("delete_pod"), "reason": why, "alert": alert,
            }),
            &["action", "reason"],
        ),
        tool(
            "run_remedy",
            "Propose one of the listed remedies.",
            json!({"name": {"type": "string"}, "reason": why, "alert": alert}),
            &["name", "reason"],
        ),
        tool(
            "report",
            "Give your conclusion. This ends your work, so propose any change first.",
            json!({
                "cause": string("One sentence that names the culprit"),
                "evidence": {"type": "array", "items": string("A line copied exactly from the output")},
                "next": string("What a person should do, if anything"),
            }),
            &["cause"],
        ),
    ]
}
