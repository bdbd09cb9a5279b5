//! `stanch route`

use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Global, render};
use crate::{
    alert::{
        Alert, Kind, ReasonKind, Status, Subject, Target,
        payload::{self, Entry, MAX_BODY_BYTES, Payload},
    },
    catalog::Catalog,
    text,
};

#[derive(clap::Args)]
pub struct Args {
    /// A body as Alertmanager, Grafana or Prometheus sends it; `-` is standard input
    file: PathBuf,
    /// Judge `endsAt` and maintenance windows at this time, such as 2027-01-02T03:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<Timestamp>,
    /// Add `explain`: why each earlier rule did not match
    #[arg(long)]
    explain: bool,
    /// Print JSON lines, as it always does
    #[arg(long)]
    json: bool,
}

pub fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let (catalog, has_config) = (global.catalog_for_routing()?, global.has_config());
    let at = args.at.unwrap_or_else(Timestamp::now);
    let named = || args.file.display().to_string();
    let Payload { entries, truncated } = payload::parse(&read(args).with_context(named)?, at).with_context(named)?;
    if truncated > 0 {
        anstream::eprintln!("Its sender left out {} (`max_alerts`).", text::count(truncated as usize, "more alert"));
    }
    for mut entry in entries {
        catalog.redactor.redact_entry(&mut entry);
        let line = match &entry {
            Entry::Alert(alert) => {
                let mut line = describe(&catalog, alert, at, has_config);
                if args.explain {
                    line["explain"] = json!(catalog.misses(alert));
                }
                line
            }
            Entry::Unreadable { cause, stand_in } => json!({
                "alertname": stand_in.labels.get("alertname"), "status": null, "target": {"kind": "none"},
                "rule": null, "playbook": null, "reason": format!("it cannot be read: {cause}"),
            }),
        };
        render::json_line(&line)?;
    }
    Ok(())
}

fn read(args: &Args) -> anyhow::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if args.file.as_os_str() == "-" { Box::new(io::stdin()) } else { Box::new(File::open(&args.file)?) };
    let mut body = Vec::new();
    let size = source.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut body)?;
    ensure!(size <= MAX_BODY_BYTES, "the body is larger than {}", text::size(MAX_BODY_BYTES as u64));
    Ok(body)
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
