//! What the tools and the built-in playbooks see, and what they keep to themselves.

use serde_json::json;

use super::{CRASHES, SERVES, Shop, execute, template};
use crate::{
    fixture::{assert_says, card_saying},
    model::report,
    support::{model::Reply, slack::FakeSlack},
};

#[tokio::test]
#[ignore = "needs the cluster"]
async fn the_built_in_playbooks_name_the_cause() {
    let mut shop = Shop::new().await;
    shop.deploy("typo", 1, SERVES, json!({"image": "localhost/busybox:9"})).await;
    shop.deploy("greedy", 1, SERVES, json!({"resources": {"requests": {"cpu": "900"}}})).await;
    shop.deploy("lost", 1, SERVES, json!({"envFrom": [{"configMapRef": {"name": "settings"}}]})).await;
    let mut job = json!({"backoffLimit": 0, "template": template("export", CRASHES, json!({}))});
    job["template"]["spec"]["restartPolicy"] = json!("Never");
    let sidecar = json!({"name": "a-side", "image": "localhost/busybox:1", "command": ["echo", "sidecar done"]});
    job["template"]["spec"]["containers"].as_array_mut().unwrap().insert(0, sidecar);
    shop.namespace
        .apply(
            &json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "export"}, "spec": job}).to_string(),
        )
        .await;
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    shop.namespace
        .apply(
            &json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim})
                .to_string(),
        )
        .await;
    let pending = shop.pods_saying("Unschedulable", 1).await.remove(0);
    for words in ["ErrImagePull", "CreateContainerConfigError", "\"exitCode\":3"] {
        shop.pods_saying(words, 1).await;
    }
    shop.stanch.start().await;
    for (name, label, value, says) in [
        (
            "KubeDeploymentRolloutStuck",
            "deployment",
            "typo",
            ["rollout of deployment/typo", "The image localhost/busybox:9 cannot be pulled"],
        ),
        ("KubePodNotReady", "pod", &pending, ["no node can take it", "> 0/1 nodes are available: 1 Insufficient cpu"]),
        (
            "KubeDeploymentReplicasMismatch",
            "deployment",
            "lost",
            ["the ConfigMap settings does not exist", "deployment/lost"],
        ),
        ("KubeJobFailed", "job_name", "export", ["exited with status 3", "> FATAL: no column orders.total"]),
        (
            "KubernetesPersistentvolumeclaimPending",
            "persistentvolumeclaim",
            "data",
            ["The claim has no volume", "phase=Pending"],
        ),
        ("KubePodNotReady", "pod", "nobody", ["pod/nobody does not exist", "not found"]),
    ] {
        let shown = shop.stanch.ends(&shop.stanch.fire(shop.alert(name, label, value)).await, "diagnosed").await;
        assert_says(&shown, &says);
        assert!(!shown.contains("In the playbook"), "{shown}");
    }
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn the_model_reads_a_pod_and_never_a_secret() {
    let mut shop = Shop::new().await;
    shop.namespace.kubectl(&["create", "secret", "generic", "db", "--from-literal=word=marmalade"]).await;
    let variables = json!([{"name": "PORT", "value": "8080"}, {"name": "GREETING", "value": "marmalade"}]);
    shop.deploy("web", 1, SERVES, json!({"env": variables})).await;
    let mounting = json!({"name": "app", "volumeMounts": [{"name": "db", "mountPath": "/srv/app"}]});
    let patch = json!({"spec": {"template": {"spec": {"volumes": [{"name": "db", "secret": {"secretName": "db"}}], "containers": [mounting]}}}});
    shop.namespace.kubectl(&["patch", "deployment/web", "--patch", &patch.to_string()]).await;
    shop.namespace.kubectl(&["rollout", "status", "deployment/web"]).await;
    let calls = Reply::calls(vec![
        ("kubernetes_get", json!({"kind": "pods"})),
        ("kubernetes_get", json!({"kind": "secret", "name": "db"})),
        ("pod_logs", json!({"tail": 5, "since": "10m"})),
        ("ssh_execute", json!({"command": "hostname", "reason": "Look"})),
        execute("ls /nowhere"),
        execute("cat /srv/app/word"),
        execute("cat /proc/1/environ"),
        execute("cat /var/run/secrets/kubernetes.io/serviceaccount/token"),
    ]);
    let (model, id) = shop.investigate(vec![calls, report("Nothing is wrong.")]).await;
    let shown = shop.stanch.ends(&id, "diagnosed").await;
    let requests = model.requests();
    assert_eq!(
        requests[0].tool_names(),
        ["kubernetes_get", "pod_logs", "pod_execute", "kubernetes_action", "analyze_output", "run_remedy", "report"]
    );
    let told = requests[1].all_text();
    assert_says(
        &told,
        &[
            "PORT is 8080, GREETING is (hidden)",
            "does not read `secret`",
            "serving",
            "no such tool",
            "mounts a Secret",
            "(exit 1)",
        ],
    );
    assert_eq!(told.matches("nobody may approve").count(), 2, "{told}");
    assert!(!told.contains("marmalade") && !shown.contains("marmalade"));
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn a_namespace_can_be_kept_from_the_model_and_from_chat() {
    let (mut shop, slack) = (Shop::new().await, FakeSlack::start().await);
    shop.serving(1).await;
    shop.stanch.config["clusters"][0]["withhold"] = json!({&shop.namespace.name: ["model", "chat"]});
    shop.stanch.use_slack(&slack);
    let (model, id) = shop.investigate(Vec::new()).await;
    assert_says(&shop.stanch.ends(&id, "diagnosed").await, &["serving"]);
    card_saying(&slack, "diagnosed").await;
    assert!(model.requests().is_empty());
    assert!(slack.messages().iter().all(|message| !message.all_text().contains("serving")));
}
