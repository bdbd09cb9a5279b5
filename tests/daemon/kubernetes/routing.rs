//! Which session an alert joins, and which namespaces are called.

use serde_json::{Value, json};

use super::{SERVES, Shop, action};
use crate::{
    fixture::assert_says,
    model::report,
    support::{daemon::Stanch, model::Reply},
};

async fn reason_for(stanch: &Stanch, labels: Value) -> String {
    stanch.send(json!([{"status": "firing", "labels": labels}])).await;
    stanch.get("/api/alerts").await["items"][0]["reason"].as_str().unwrap().into()
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn twenty_crashing_pods_make_one_session_and_one_approval() {
    let mut shop = Shop::new().await;
    shop.deploy("web", 0, SERVES, json!({})).await;
    shop.namespace.kubectl(&["rollout", "status", "deployment/web"]).await;
    shop.deploy("web", 20, super::CRASHES, json!({})).await;
    let pods = shop.pods_saying("\"exitCode\":3", 20).await;
    shop.stanch.start().await;
    let alerts: Vec<_> = pods.iter().map(|pod| shop.alert("KubePodCrashLooping", "pod", pod)).collect();
    shop.stanch.send(alerts[..10].iter().map(|labels| json!({"status": "firing", "labels": labels})).collect()).await;
    let id = shop.stanch.fire(alerts[10].clone()).await;
    let approval = shop.stanch.approval(&id).await;
    for alert in &alerts[11..] {
        assert_eq!(shop.stanch.fire(alert.clone()).await, id);
    }
    for alert in &alerts[..11] {
        shop.stanch.resolve(alert.clone()).await;
    }
    let sessions = shop.stanch.get("/api/sessions").await;
    assert_eq!(
        (&sessions["total"], &sessions["items"][0]["target"]),
        (&json!(1), &json!(format!("deployment/{}/web", shop.namespace.name)))
    );
    assert_eq!(shop.stanch.approval(&id).await, approval);
    shop.stanch.probed(&id, 1).await;
    // One diagnosis takes 19 calls, and a few more if a dry run meets a conflict. A call for each pod would double that.
    let calls: Vec<_> = shop.namespace.calls_by("stanch").into_iter().map(|call| call.uri).collect();
    assert!(calls.len() < 30, "{calls:#?}");
    assert_says(&shop.stanch.cli(&["show", &id]).await.stdout, &["the same alert for 19 more pods"]);
    shop.stanch.decide("alice", &approval, "reject", json!({})).await;
    assert_eq!(shop.stanch.ends(&id, "rejected").await.matches("Approval needed").count(), 1);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn two_clusters_make_two_sessions_and_a_gone_pod_leads_to_its_owner() {
    let mut shop = Shop::new().await;
    shop.serving(1).await;
    let prod = shop.stanch.config["clusters"][0].clone();
    let mut staging = prod.clone();
    (staging["name"], staging["context"]) = (json!("staging"), json!("lab"));
    shop.stanch.config["clusters"] = json!([prod, staging]);
    shop.stanch.start().await;
    let mut alert = shop.alert("KubePodNotReady", "pod", "web-7d4b9c8f6d-x2x2x");
    assert_says(&reason_for(&shop.stanch, alert.clone()).await, &["no `cluster` label says which"]);
    for cluster in ["prod", "staging"] {
        alert["cluster"] = json!(cluster);
        let id = shop.stanch.fire(alert.clone()).await;
        assert_says(&shop.stanch.ends(&id, "diagnosed").await, &[&format!(" in {cluster})"), "Its pods are ready"]);
        assert_eq!(
            shop.stanch.session(&id).await["target"],
            format!("deployment/{}/web@{cluster}", shop.namespace.name)
        );
    }
    assert_eq!(shop.stanch.get("/api/sessions").await["total"], 2);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn in_the_lab_it_signs_in_as_a_pods_account() {
    let mut shop = Shop::new().await;
    shop.serving(1).await;
    let kubeconfig: Value = serde_saphyr::from_str(&shop.stanch.read("kubeconfig")).unwrap();
    let (cluster, text) = (&kubeconfig["clusters"][0]["cluster"], |value: &Value| value.as_str().unwrap().to_owned());
    shop.stanch.write("work/token", &text(&kubeconfig["users"][0]["user"]["token"]));
    shop.stanch.write("work/ca", &text(&cluster["certificate-authority-data"]));
    let port = text(&cluster["server"]).rsplit(':').next().unwrap().to_owned();
    let as_the_kubelet_would = format!(
        "set -e; mount -t tmpfs none /run; to=/run/secrets/kubernetes.io/serviceaccount; mkdir -p $to; cp work/token $to; \
         base64 -d work/ca > $to/ca.crt; echo default > $to/namespace; \
         KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT={port} exec \"$@\""
    );
    shop.stanch.wrapper = ["unshare", "--mount", "sh", "-c", &as_the_kubelet_would, "sh"].map(Into::into).into();
    shop.stanch.config["clusters"] = json!([{"name": "prod", "in_cluster": true, "namespaces": [shop.namespace.name]}]);
    shop.stanch.start().await;
    let id = shop.stanch.fire(shop.alert("WebIsSlow", "deployment", "web")).await;
    assert_says(&shop.stanch.ends(&id, "diagnosed").await, &["Its pods are ready"]);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn another_namespace_is_never_called() {
    let mut shop = Shop::new().await;
    shop.serving(1).await;
    let calls = Reply::calls(vec![
        ("kubernetes_get", json!({"kind": "pods", "namespace": "kube-system"})),
        ("kubernetes_get", json!({"kind": "pod", "name": "../../kube-system/pods"})),
        ("kubernetes_get", json!({"kind": "namespaces"})),
        ("pod_logs", json!({"pod": "../../kube-system/pods/a"})),
    ]);
    let elsewhere = action(json!({"action": "restart", "namespace": "kube-system"}));
    let (_model, id) = shop.investigate(vec![calls, elsewhere, report("No way out.")]).await;
    assert_says(
        &shop.stanch.ends(&id, "diagnosed").await,
        &["cannot leave its target's namespace", "not the name of an object"],
    );
    let mut alert = shop.alert("KubePodNotReady", "pod", "dns-0");
    alert["namespace"] = json!("kube-system");
    assert_eq!(reason_for(&shop.stanch, alert).await, "the namespace kube-system is not listed for the cluster prod");
    let calls = shop.namespace.calls_by("stanch");
    assert!(!calls.is_empty() && calls.iter().all(|call| call.namespace == shop.namespace.name));
}
