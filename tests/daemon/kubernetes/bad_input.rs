//! Each failure gives a plain message, and none is taken for success.

use serde_json::json;

use super::{Shop, action, execute};
use crate::{
    fixture::assert_says,
    model::report,
    support::{
        daemon::Stanch,
        model::Reply,
        wait::{free_port, until},
    },
};

#[tokio::test]
#[ignore = "needs the cluster"]
async fn missing_permissions_are_named() {
    let mut shop = Shop::with_roles(&["stanch-read"]).await;
    shop.serving(1).await;
    let turns = vec![Reply::calls(vec![execute("df")]), action(json!({"action": "restart"})), report("I may not.")];
    let (model, id) = shop.investigate(turns).await;
    let forbidden = ["cannot get resource \"pods/exec\"", "cannot update resource \"deployments\""];
    assert_says(&shop.stanch.ends(&id, "diagnosed").await, &forbidden);
    assert_says(&model.requests()[2].all_text(), &forbidden);

    let checked = shop.stanch.cli(&["check", "--live"]).await;
    assert_eq!(checked.status, 1);
    assert_says(
        &checked.stderr,
        &[&shop.namespace.name, "create pods/eviction", "role stanch-change there", "list nodes"],
    );
    shop.bind("stanch-change").await;
    shop.bind("stanch-read-nodes").await;
    until("the check to pass", async || (shop.stanch.cli(&["check", "--live"]).await.status == 0).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn an_unknown_container_pod_or_program_is_said_plainly() {
    let mut shop = Shop::new().await;
    shop.serving(1).await;
    let calls =
        vec![("pod_logs", json!({"container": "ap"})), ("pod_logs", json!({"pod": "nobody"})), execute("ss -ltn")];
    let (model, id) = shop.investigate(vec![Reply::calls(calls), report("Not there.")]).await;
    let says = ["has no container `ap`", "\"nobody\" not found", "the image has no such program"];
    assert_says(&shop.stanch.ends(&id, "diagnosed").await, &says);
    assert_says(&model.requests()[1].all_text(), &says);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn a_pod_that_dies_during_a_change_leaves_its_result_unknown() {
    let mut shop = Shop::new().await;
    shop.serving(1).await;
    let (_model, id) = shop.investigate(vec![Reply::calls(vec![execute("touch /begun; sleep 100")])]).await;
    shop.stanch.approve(&id).await;
    let begun = async || {
        (shop.namespace.try_kubectl(&["exec", "deployment/web", "--", "ls", "/begun"]).await.status == 0).then_some(())
    };
    until("the change to begin", begun).await;
    shop.namespace.kubectl(&["delete", "pods", "--all"]).await;
    assert_says(&shop.stanch.ends(&id, "unverified").await, &["The result is unknown"]);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn an_image_with_no_shell_runs_one_plain_command() {
    let mut shop = Shop::new().await;
    // To the runtime, a path with nothing on it is an image with no shell.
    let bare = json!({"command": ["/bin/sleep", "999"], "env": [{"name": "PATH", "value": "/nowhere"}]});
    shop.deploy("web", 1, "", bare).await;
    shop.namespace.kubectl(&["rollout", "status", "deployment/web"]).await;
    let calls = vec![execute("/bin/uname"), execute("df"), execute("df | head")];
    let (_model, id) = shop.investigate(vec![Reply::calls(calls), report("It is bare.")]).await;
    let says = ["Linux", "the image has no program `df`, and no shell", "only one plain command"];
    assert_says(&shop.stanch.ends(&id, "diagnosed").await, &says);
}

/// What a session shows when its cluster is at this port.
async fn session_with_a_cluster_at(port: u16) -> (Stanch, String) {
    let mut stanch = Stanch::new();
    let kubeconfig = json!({
        "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": format!("http://127.0.0.1:{port}")}}],
        "users": [{"name": "a", "user": {"token": "unused"}}],
    });
    stanch.write("kubeconfig", &kubeconfig.to_string());
    stanch.config["clusters"] = json!([{"name": "prod", "kubeconfig": "kubeconfig", "namespaces": "shop"}]);
    stanch.config["limits"] = json!({"read_timeout": "1s"});
    stanch.start().await;
    let labels = json!({"alertname": "KubePodCrashLooping", "namespace": "shop", "pod": "web-7d4b9c8f6d-x2x2x"});
    let shown = stanch.ends(&stanch.fire(labels).await, "failed").await;
    (stanch, shown)
}

#[tokio::test]
async fn an_api_server_that_is_down_fails_the_session_with_advice() {
    let (stanch, shown) = session_with_a_cluster_at(free_port()).await;
    assert_says(&shown, &["deployment/web", "The API server of prod gave no answer"]);
    assert_says(&stanch.cli(&["check", "--live"]).await.stderr, &["The API server of prod gave no answer"]);
}

#[tokio::test]
async fn an_api_server_that_never_answers_does_too() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (_, shown) = session_with_a_cluster_at(silent.local_addr().unwrap().port()).await;
    assert_says(&shown, &["deployment/web", "The API server of prod did not answer in time"]);
}

#[tokio::test]
async fn mistakes_in_clusters_and_in_tool_steps_are_found() {
    let mut stanch = Stanch::new();
    stanch.config["clusters"] = json!([
        {"name": "prod", "kubeconfig": "absent", "namespaces": ["shop-*"], "withhold": {"pay": ["chat"]}},
        {"name": "prod", "namespaces": ["shop"]},
    ]);
    let playbook = json!({"name": "mine", "target": "pod", "extends": "workload",
        "remedies": {"blind": {"run": {"kubernetes_action": {"action": "restart"}}, "verify": {"kubernetes_get": {}}}},
        "probes": {
        "bare": "df", "acts": {"kubernetes_action": {"action": "restart"}}, "typo": {"pod_log": {}},
        "writes": {"pod_execute": {"command": "rm /data/x"}}, "argument": {"pod_logs": {"lines": 5}},
    }});
    stanch.write("playbooks/mine.yaml", &playbook.to_string());
    stanch.write("playbooks/other.yaml", "{name: other, target: host, extends: workload}");
    stanch.write_config();
    let said = stanch.cli(&["check"]).await.stderr;
    assert_says(
        &said,
        &["cannot read absent", "`shop-*` is not the name", "`pay` is not under", "two clusters", "exactly one way"],
    );
    assert_says(
        &said,
        &[
            "no bare command",
            "checks nothing",
            "always a change",
            "no tool `pod_log`",
            "must be a read",
            "unknown field `lines`",
            "no built-in playbook",
        ],
    );
}
