//! Pods and workloads in a real cluster. stanch signs in as an account that has only the roles in `deploy/`.

mod actions;
mod bad_input;
mod console;
mod diagnosis;
mod routing;
mod terminal;

use serde_json::{Value, json};

use crate::support::{
    cluster::Namespace,
    daemon::Stanch,
    inventory,
    model::{Reply, ScriptedModel},
    wait::until,
};

const SERVES: &str = "trap exit TERM; echo serving; while :; do sleep 1; done";
const CRASHES: &str = "echo starting; echo FATAL: no column orders.total; echo bye; exit 3";

/// A namespace, and a daemon that lists it.
struct Shop {
    namespace: Namespace,
    stanch: Stanch,
}

impl Shop {
    async fn new() -> Self {
        Self::with_roles(&["stanch-read", "stanch-change"]).await
    }

    async fn with_roles(roles: &[&str]) -> Self {
        let namespace = Namespace::new().await;
        Self { stanch: inventory::in_namespace(&namespace, roles).await, namespace }
    }

    async fn bind(&self, role: &str) {
        inventory::bind(&self.namespace, role).await;
    }

    /// `container` adds to, or replaces, the usual keys.
    async fn deploy(&self, name: &str, replicas: u32, script: &str, container: Value) {
        let deployment = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
            "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template(name, script, container)},
        });
        self.namespace.apply(&deployment.to_string()).await;
    }

    async fn serving(&self, replicas: u32) {
        self.deploy("web", replicas, SERVES, json!({})).await;
        self.namespace.kubectl(&["rollout", "status", "deployment/web"]).await;
    }

    /// Waits for `count` pods whose status says `words`, and returns their names.
    async fn pods_saying(&self, words: &str, count: usize) -> Vec<String> {
        until(&format!("{count} pods to say {words}"), async || {
            let pods = self.namespace.get("pods").await;
            let saying = pods["items"].as_array()?.iter().filter(|pod| pod["status"].to_string().contains(words));
            Some(saying.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>())
                .filter(|names| names.len() >= count)
        })
        .await
    }

    /// A good first revision, and a second whose pod crashes. Returns that pod's alert.
    async fn bad_rollout(&self) -> Value {
        self.serving(1).await;
        let never_ready = json!({"image": "localhost/busybox:2", "readinessProbe": {"exec": {"command": ["false"]}}});
        self.deploy("web", 1, CRASHES, never_ready).await;
        self.alert("KubePodCrashLooping", "pod", &self.pods_saying("\"exitCode\":3", 1).await[0])
    }

    /// As kube-prometheus sends it.
    fn alert(&self, name: &str, label: &str, value: &str) -> Value {
        json!({"alertname": name, "job": "kube-state-metrics", "instance": "192.0.2.7:8443", "namespace": self.namespace.name, label: value})
    }

    /// Starts the daemon with a model that takes these turns, and fires an alert about `deployment/web`.
    async fn investigate(&mut self, turns: Vec<Reply>) -> (ScriptedModel, String) {
        let model = ScriptedModel::turns(turns).await;
        self.stanch.use_model(&model);
        self.stanch.start().await;
        (model, self.stanch.fire(self.alert("WebIsSlow", "deployment", "web")).await)
    }

    async fn spec(&self) -> Value {
        self.namespace.get("deployment/web").await["spec"].take()
    }

    /// The writes that were not dry runs.
    fn writes(&self) -> usize {
        let calls = self.namespace.calls_by("stanch");
        calls
            .iter()
            .filter(|call| {
                !["get", "list"].contains(&call.verb.as_str()) && !call.uri.contains("dryRun") && call.code != 409
            })
            .count()
    }
}

fn template(name: &str, script: &str, more: Value) -> Value {
    let mut container = json!({"name": "app", "image": "localhost/busybox:1", "command": ["sh", "-c", script]});
    container.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"metadata": {"labels": {"app": name}}, "spec": {"terminationGracePeriodSeconds": 1, "containers": [container]}})
}

fn action(mut arguments: Value) -> Reply {
    arguments["reason"] = json!("This should help.");
    Reply::call("kubernetes_action", arguments)
}

fn execute(command: &str) -> (&'static str, Value) {
    ("pod_execute", json!({"command": command, "reason": "Look"}))
}
