//! Where an alert would go, for someone who is trying a rule.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Catalog;
use crate::alert::{Alert, Kind, ReasonKind, Status, Subject, Target, payload::Entry};

#[derive(Clone, Copy)]
pub struct Detail {
    pub has_config: bool,
    /// Add why each earlier rule did not match.
    pub explain: bool,
}

impl Catalog {
    pub fn route_report(&self, mut entry: Entry, at: Timestamp, detail: Detail) -> Value {
        self.redactor.redact_entry(&mut entry);
        match &entry {
            Entry::Alert(alert) => {
                let mut line = describe(self, alert, at, detail.has_config);
                if detail.explain {
                    line["explain"] = json!(self.misses(alert));
                }
                line
            }
            Entry::Unreadable { cause, stand_in } => json!({
                "alertname": stand_in.labels.get("alertname"), "status": null, "target": {"kind": "none"},
                "rule": null, "playbook": null, "reason": format!("it cannot be read: {cause}"),
            }),
        }
    }
}

/// With no config, there is no inventory for a target to be outside of.
fn describe(catalog: &Catalog, alert: &Alert, at: Timestamp, has_config: bool) -> Value {
    let route = catalog.route(alert, at);
    let reason = route.work.as_ref().err().filter(|reason| has_config || reason.kind != ReasonKind::OutsideInventory);
    let rule = route.rule.filter(|_| reason.is_none_or(|reason| reason.kind != ReasonKind::Monitoring));
    let resolved = (alert.status == Status::Resolved).then_some("it has resolved");
    json!({
        "alertname": alert.labels.get("alertname"),
        "status": alert.status,
        "target": target(&route.target, alert),
        "rule": route.rule.map(|rule| &rule.name),
        "playbook": rule.and_then(|rule| rule.playbook.as_ref()),
        "autonomy": rule.filter(|_| reason.is_none()).map(|rule| rule.settings_in(route.window).autonomy),
        "reason": reason.map(|reason| reason.words.as_str()).or(resolved),
    })
}

fn target(target: &Target, alert: &Alert) -> Value {
    let object = match target {
        Target::None => return json!({"kind": "none"}),
        Target::Host(host) => return json!({"kind": "host", "host": host.as_str()}),
        Target::Object(object) => object,
    };
    let (namespace, name) = (&object.namespace, &object.name);
    let mut target = match object.kind {
        Kind::Node => json!({"kind": "host", "host": name}),
        Kind::Pod => {
            json!({"kind": "pod", "namespace": namespace, "pod": name, "container": Subject::of(&alert.labels).container()})
        }
        kind => json!({"kind": "workload", "namespace": namespace, "workload_kind": kind, "name": name}),
    };
    if let Some(cluster) = &object.cluster {
        target["cluster"] = json!(cluster);
    }
    target
}
