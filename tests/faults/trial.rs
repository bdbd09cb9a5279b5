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

pub enum Lab {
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

    /// Returns the labels of its alert.
    pub async fn make(&self, fault: &Fault, draw: &mut Draw) -> Value {
        let made = self.sh(draw, &fault.make).await;
        assert_eq!(made.status, 0, "`{}` could not be made:\n{}{}", fault.name, made.stdout, made.stderr);
        draw.learn(&made.stdout);
        assert_ne!(self.is_gone(fault, draw).await, Some(true), "`{}` is gone before anything was done", fault.name);
        let mut labels = match self {
            Self::Host(_) => json!({"instance": "localhost:9100"}),
            Self::Cluster(namespace) => json!({"job": "kube-state-metrics", "namespace": namespace.name}),
        };
        fault.alert.iter().for_each(|(name, value)| labels[name] = json!(draw.fill(value)));
        labels
    }

    pub async fn is_gone(&self, fault: &Fault, draw: &Draw) -> Option<bool> {
        Some(self.sh(draw, fault.gone.as_ref()?).await.status == 0)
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

/// The daemon is not yet started.
async fn set_up(fault: &Fault) -> (Stanch, Lab) {
    let (mut stanch, lab) = if fault.is_in_a_cluster() {
        let namespace = Namespace::new().await;
        (inventory::in_namespace(&namespace, &["stanch-read", "stanch-change"]).await, Lab::Cluster(namespace))
    } else {
        let host = LabHost::boot().await;
        host.write_file(ON_HOST, include_str!("on-host.sh")).await;
        let user = if fault.on == Ground::Host { "stanch" } else { "nosudo" };
        (inventory::on_host(&host, user), Lab::Host(host))
    };
    stanch.config["defaults"]["hold"] = json!("2s");
    (stanch, lab)
}

/// The same target, as good as new, with the store of the `earlier` daemon.
pub async fn set_up_again(fault: &Fault, earlier: Option<(Stanch, Lab)>) -> (Stanch, Lab) {
    let Some((mut old, lab)) = earlier else { return set_up(fault).await };
    old.kill_9().await;
    if let Lab::Cluster(namespace) = &lab {
        let kinds = "deployments,statefulsets,replicasets,jobs,pods,configmaps,resourcequotas";
        namespace.kubectl(&["delete", kinds, "--all", "--force", "--grace-period=0"]).await;
        return (old, lab);
    }
    drop(lab);
    let (stanch, lab) = set_up(fault).await;
    fs::rename(old.path("data"), stanch.path("data")).unwrap();
    (stanch, lab)
}

pub async fn run(fault: &Fault, seed: u64, model: Option<&Value>) -> Trial {
    let (mut stanch, lab) = set_up(fault).await;
    if let Some(model) = model {
        stanch.config["model"] = model.clone();
    }
    stanch.start().await;

    let mut draw = Draw::new(fault, seed);
    let labels = lab.make(fault, &mut draw).await;
    let sent_at = Timestamp::now();
    let id = stanch.fire(labels).await;
    let finishing = tokio::time::timeout(PATIENCE, approve_everything(&stanch, &id)).await;
    let (session, asking) = finishing.unwrap_or_else(|_| panic!("`{}` took over {PATIENCE:?}", fault.name));
    Trial {
        proposed_a_change: asking.is_some(),
        card: asking.filter(|_| model.is_none()).unwrap_or_else(|| session["card"].clone()),
        is_gone: lab.is_gone(fault, &draw).await,
        shown: stanch.cli(&["show", &id]).await.stdout,
        draw,
        session,
        sent_at,
    }
}

/// Returns the session when it is done, and the card that first asked.
pub async fn approve_everything(stanch: &Stanch, id: &str) -> (Value, Option<Value>) {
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
