//! Scripts for a model that plans, or works in a team, and does as it is told.

use serde_json::{Value, json};

use super::model::{Reply, Request};

/// Each step's text is its command, with its check after ` ?? ` if it is a change.
pub fn plan(steps: &[(&str, &[usize])]) -> Reply {
    let step = |(id, (text, needs)): (usize, &(&str, &[usize]))| json!({"id": id, "do": text, "needs": needs, "changes": text.contains(" ?? ")});
    Reply::call("plan", json!({"steps": (1..).zip(steps).map(step).collect::<Value>()}))
}

/// The calls for the steps that are due, or `None` if none is.
pub fn due_calls(request: &Request) -> Option<Vec<(&'static str, Value)>> {
    let told = request.last_text();
    let call = |line: &str| {
        let (item, text) = line.strip_prefix("Item ")?.split_once(": ")?;
        let (command, verify) = text.split_once(" ?? ").unwrap_or((text, ""));
        let item: usize = item.parse().ok()?;
        Some(("ssh_execute", json!({"command": command, "verify": verify, "reason": "As planned", "item": item})))
    };
    Some(told.split_once("of the plan now")?.1.lines().filter_map(call).collect())
}

pub fn following(plan: &Reply, request: &Request) -> Reply {
    match due_calls(request) {
        Some(calls) => Reply::calls(calls),
        None if request.last_text().contains("Call plan") => plan.clone(),
        None => Reply::text("That is all."),
    }
}

/// The host that a sub-agent's request is about.
pub fn host_of(request: &Request) -> Option<String> {
    Some(request.all_text().split_once("sub-agent on the host ")?.1.split_once(". ")?.0.into())
}

/// Each sub-agent runs `command`, with `HOST` for its host's name, and repeats what that printed.
pub fn in_a_team(command: &str, request: &Request) -> Reply {
    match (host_of(request), request.turn()) {
        (Some(host), 0) => {
            Reply::call("ssh_execute", json!({"command": command.replace("HOST", &host), "reason": "Look"}))
        }
        (Some(_), _) => Reply::text(request.last_text().lines().last().unwrap()),
        (None, 0) => Reply::call("delegate", json!({"task": "Give the version."})),
        (None, _) => Reply::text("They are compared."),
    }
}
