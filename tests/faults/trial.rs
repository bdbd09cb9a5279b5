//! One fault, on a host or in a namespace of its own, from its making to the end of its session.

use std::{fs, path::Path, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    fault::{Draw, Fault, Ground},
    support::{
        cluster::Namespace,
        daemon::Stanch,
        host::{LabHost, Output},
        inventory,
    },
};

/// A model on a small machine can take minutes for a turn.
const PATIENCE: Duration = Duration::from_secs(30 * 60);

const ON_HOST: &str = "/run/on-host.sh";
const IN_CLUSTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faults/in-cluster.sh");

pub struct Trial {
    pub draw: Draw,
    /// As the API gives it, once it is done.
    pub session: Value,
    /// What chat showed when it first asked for a change, or else at the end.
    pub card: Value,
    pub sent_at: Timestamp,
    pub proposed_a_change: bool,
    /// For a fault that says how to tell.
    pub is_gone: Option<bool>,
    /// What `stanch show` prints.
    pub shown: String,
}

enum Lab {
    Host(LabHost),
    Cluster(Namespace),
}

impl Lab {
    async fn sh(&self, draw: &Draw, script: &str) -> Output {
        let after = |helpers: &str| format!("set -e\n{}. '{helpers}'\n{script}", draw.as_bash());
        match self {
            Self::Host(host) => host.sh(&after(ON_HOST)).await,
            Self::Cluster(namespace) => namespace.sh(&after(IN_CLUSTER)).await,
        }
    }
}

/// The `model` of a user's config, and nothing else of it.
pub fn model_of(config: &Path) -> Value {
    let text = fs::read_to_string(config).unwrap_or_else(|error| panic!("{}: {error}", config.display()));
    let mut model = serde_saphyr::from_str::<Value>(&text).unwrap()["model"].take();
    model.as_object_mut().unwrap_or_else(|| panic!("{} has no `model`", config.display())).remove("fallback");
    if let Some(file) = model.pointer_mut("/key/file") {
        *file = json!(config.with_file_name("").join(file.as_str().unwrap()));
    }
    model
}

pub async fn run(fault: &Fault, seed: u64, model: Option<&Value>) -> Trial {
    let (mut stanch, lab, mut labels) = if fault.is_in_a_cluster() {
        let namespace = Namespace::new().await;
        let labels = json!({"job": "kube-state-metrics", "namespace": namespace.name});
        (inventory::in_namespace(&namespace, &["stanch-read", "stanch-change"]).await, Lab::Cluster(namespace), labels)
    } else {
        let host = LabHost::boot().await;
        host.write_file(ON_HOST, include_str!("on-host.sh")).await;
        let user = if fault.on == Ground::Host { "stanch" } else { "nosudo" };
        (inventory::on_host(&host, user), Lab::Host(host), json!({"instance": "localhost:9100"}))
    };
    if let Some(model) = model {
        stanch.config["model"] = model.clone();
    }
    stanch.config["defaults"]["hold"] = json!("2s");
    stanch.start().await;

    let mut draw = Draw::new(fault, seed);
    let made = lab.sh(&draw, &fault.make).await;
    assert_eq!(made.status, 0, "`{}` could not be made:\n{}{}", fault.name, made.stdout, made.stderr);
    draw.learn(&made.stdout);
    let is_gone = async || Some(lab.sh(&draw, fault.gone.as_ref()?).await.status == 0);
    assert_ne!(is_gone().await, Some(true), "`{}` is gone before anything was done", fault.name);

    fault.alert.iter().for_each(|(name, value)| labels[name] = json!(draw.fill(value)));
    let sent_at = Timestamp::now();
    let id = stanch.fire(labels).await;
    let finishing = tokio::time::timeout(PATIENCE, approve_everything(&stanch, &id)).await;
    let (session, asking) = finishing.unwrap_or_else(|_| panic!("`{}` took over {PATIENCE:?}", fault.name));
    Trial {
        proposed_a_change: asking.is_some(),
        card: asking.filter(|_| model.is_none()).unwrap_or_else(|| session["card"].clone()),
        is_gone: is_gone().await,
        shown: stanch.cli(&["show", &id]).await.stdout,
        draw,
        session,
        sent_at,
    }
}

/// Returns the session when it is done, and the card that first asked.
async fn approve_everything(stanch: &Stanch, id: &str) -> (Value, Option<Value>) {
    let (mut asking, mut ticks) = (None, tokio::time::interval(Duration::from_millis(100)));
    loop {
        ticks.tick().await;
        let session = stanch.session(id).await;
        if session["state"] == "done" {
            return (session, asking);
        } else if let Some(approval) = session["approval"].as_str() {
            stanch.decide("alice", approval, "approve", json!({})).await;
            asking.get_or_insert(session["card"].clone());
        }
    }
}
