//! From a proposed action to its check and undo.

use serde_json::json;

use super::{CRASHES, SERVES, Shop, action, template};
use crate::{
    fixture::{assert_says, card_saying, thread_saying},
    model::report,
    prometheus::{exporter, wait_for_series},
    support::{
        model::{Reply, ScriptedModel},
        monitoring::{Alertmanager, Prometheus},
        slack::FakeSlack,
        wait::until,
    },
};

#[tokio::test]
#[ignore = "needs the cluster"]
async fn a_bad_rollout_is_quoted_rolled_back_and_verified() {
    let (mut shop, slack) = (Shop::new().await, FakeSlack::start().await);
    let alert = shop.bad_rollout().await;
    shop.stanch.use_slack(&slack);
    shop.stanch.start().await;
    let id = shop.stanch.fire(alert).await;
    let (card, place) =
        (card_saying(&slack, "waiting for approval").await.all_text(), format!("({} in prod)", shop.namespace.name));
    assert_says(
        &card,
        &["deployment/web is crash looping", &place, "exits with status 3", "FATAL: no column orders.total"],
    );
    assert_says(&card, &["from revision 2 to 1", "containers[app].image: localhost/busybox:2 → localhost/busybox:1"]);
    assert_says(&thread_saying(&slack, "Approval needed").await.all_text(), &[&place]);
    assert_eq!(shop.writes(), 0);

    shop.stanch.approve(&id).await;
    shop.stanch.ends(&id, "fixed").await;
    assert_eq!(shop.spec().await["template"]["spec"]["containers"][0]["command"][2], SERVES);
    assert_eq!(shop.writes(), 1);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn a_container_killed_for_memory_is_named_and_a_useless_fix_is_undone() {
    let mut shop = Shop::new().await;
    let hungry = json!({"command": ["tail", "/dev/zero"], "resources": {"limits": {"memory": "32Mi"}}});
    shop.deploy("web", 1, "", hungry).await;
    let pod = shop.pods_saying("\"restartCount\":2", 1).await.remove(0);
    let before = shop.spec().await;
    (shop.stanch.config["clusters"][0]["settle"], shop.stanch.config["defaults"]["hold"]) = (json!("8s"), json!("10s"));
    shop.stanch.start().await;
    let id = shop.stanch.fire(shop.alert("KubePodCrashLooping", "pod", &pod)).await;
    shop.stanch.approve(&id).await;
    let shown = shop.stanch.ends(&id, "undone").await;
    assert_says(&shown, &["app was killed for using too much memory: its limit is 32Mi", "limits.memory: 32Mi → 64Mi"]);
    assert_eq!((shop.spec().await, shop.writes()), (before, 2));
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn an_object_edited_during_the_wait_is_not_overwritten() {
    let mut shop = Shop::new().await;
    let alert = shop.bad_rollout().await;
    shop.stanch.start().await;
    let id = shop.stanch.fire(alert).await;
    shop.stanch.approval(&id).await;
    shop.namespace.kubectl(&["set", "env", "deployment/web", "HOTFIX=1"]).await;
    let edited = shop.spec().await;
    shop.stanch.approve(&id).await;
    assert_says(&shop.stanch.ends(&id, "cancelled").await, &["has been edited since the change was proposed"]);
    assert_eq!((shop.spec().await, shop.writes()), (edited, 0));
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn an_object_replaced_during_the_wait_is_left_alone() {
    let mut shop = Shop::new().await;
    shop.serving(1).await;
    let (_model, id) = shop.investigate(vec![action(json!({"action": "scale", "replicas": 2})), report("Gone.")]).await;
    shop.stanch.approval(&id).await;
    shop.namespace.kubectl(&["delete", "deployment/web"]).await;
    shop.serving(1).await;
    shop.stanch.approve(&id).await;
    assert_says(&shop.stanch.ends(&id, "cancelled").await, &["deployment/web has been replaced"]);
    assert_eq!(shop.writes(), 0);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn a_rejected_action_changes_nothing_and_its_warnings_were_shown() {
    let mut shop = Shop::new().await;
    shop.serving(1).await;
    shop.namespace.kubectl(&["autoscale", "deployment/web", "--max=3"]).await;
    shop.namespace.kubectl(&["label", "deployment/web", "argocd.argoproj.io/instance=shop"]).await;
    let before = shop.spec().await;
    let (_model, id) = shop.investigate(vec![action(json!({"action": "scale", "replicas": 2}))]).await;
    let approval = shop.stanch.approval(&id).await;
    let asked = shop.stanch.get("/api/approvals").await["items"][0].take();
    assert_eq!(
        (&asked["command"], &asked["preview"]),
        (&json!("scale deployment/web from 1 to 2"), &json!(["replicas: 1 → 2"]))
    );
    assert_says(&shop.stanch.cli(&["show", &id]).await.stdout, &["The autoscaler web", "Argo CD manages", "back to 1"]);
    shop.stanch.decide("alice", &approval, "reject", json!({})).await;
    shop.stanch.ends(&id, "rejected").await;
    assert_eq!((shop.spec().await, shop.writes()), (before, 0));
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn a_disruption_budget_holds_and_otherwise_a_pod_is_evicted() {
    let mut shop = Shop::new().await;
    shop.serving(1).await;
    shop.namespace.kubectl(&["create", "pdb", "web", "--selector=app=web", "--min-available=1"]).await;
    let evict = || action(json!({"action": "delete_pod"}));
    let (_model, id) = shop.investigate(vec![evict(), report("It may not go.")]).await;
    assert_says(&shop.stanch.ends(&id, "diagnosed").await, &["disruption budget"]);

    shop.namespace.kubectl(&["delete", "pdb", "web"]).await;
    let before = shop.pods_saying("Running", 1).await;
    let id = shop.stanch.fire(shop.alert("WebIsSlower", "deployment", "web")).await;
    shop.stanch.approve(&id).await;
    // It was ready all along.
    shop.stanch.ends(&id, "unverified").await;
    assert_ne!(shop.pods_saying("Running", 1).await, before);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn a_daemon_set_is_given_an_image_rolled_back_and_restarted() {
    let mut shop = Shop::new().await;
    let spec = json!({"selector": {"matchLabels": {"app": "agent"}}, "template": template("agent", SERVES, json!({}))});
    shop.namespace
        .apply(
            &json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": spec})
                .to_string(),
        )
        .await;
    shop.namespace.kubectl(&["rollout", "status", "daemonset/agent"]).await;
    let actions = [
        json!({"action": "set_image", "image": "localhost/busybox:2"}),
        json!({"action": "rollback"}),
        json!({"action": "restart"}),
    ];
    let model = ScriptedModel::turns(actions.map(action).into_iter().chain([report("Done.")]).collect()).await;
    shop.stanch.use_model(&model);
    shop.stanch.start().await;
    let id = shop.stanch.fire(shop.alert("AgentIsSlow", "daemonset", "agent")).await;
    for _ in 0..3 {
        shop.stanch.approve(&id).await;
    }
    // It was ready all along, so being ready again proves nothing.
    shop.stanch.ends(&id, "unverified").await;
    let now = shop.namespace.get("daemonset/agent").await["spec"]["template"].to_string();
    assert_says(&now, &["localhost/busybox:1", "restartedAt"]);
    assert_eq!(shop.writes(), 3);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn a_change_in_a_pod_waits_for_approval_and_is_checked_there() {
    let mut shop = Shop::new().await;
    shop.serving(2).await;
    let change = json!({"command": "touch /mended", "verify": "test -e /mended", "reason": "It lacks its file."});
    let (_model, id) = shop.investigate(vec![Reply::call("pod_execute", change), report("Mended.")]).await;
    shop.stanch.approve(&id).await;
    assert_says(&shop.stanch.ends(&id, "fixed").await, &["in pod/web-", "container app: touch /mended"]);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn a_node_is_changed_only_where_its_cluster_allows() {
    let mut shop = Shop::with_roles(&["stanch-read", "stanch-read-nodes", "stanch-change-nodes"]).await;
    let model = ScriptedModel::turns(vec![action(json!({"action": "cordon"})), report("It is fine.")]).await;
    shop.stanch.use_model(&model);
    shop.stanch.start().await;
    let id = shop.stanch.fire(shop.alert("KubeNodeNotReady", "node", "lab")).await;
    assert_says(&shop.stanch.ends(&id, "diagnosed").await, &["node/lab ready=true", "`change_nodes: true`"]);
    assert_eq!(
        model.requests()[0].tool_names(),
        ["kubernetes_get", "kubernetes_action", "analyze_output", "run_remedy", "report"]
    );

    shop.stanch.kill_9().await;
    shop.stanch.config["clusters"][0]["change_nodes"] = json!(true);
    shop.stanch.start().await;
    // Other tests need the only node, so this is never approved.
    let id = shop.stanch.fire(shop.alert("KubeNodePressure", "node", "lab")).await;
    shop.stanch.approval(&id).await;
    assert_says(&shop.stanch.cli(&["show", &id]).await.stdout, &["unschedulable: (none) → true", "uncordon node/lab"]);
}

async fn check_passes(shop: &Shop, id: &str) {
    let passes = async || shop.stanch.cli(&["show", id]).await.stdout.contains("The check passes").then_some(());
    until("the check to pass", passes).await;
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn scaling_during_the_hold_undoes_nothing_and_no_pods_are_no_fix() {
    for (replicas, settle, outcome) in [("--replicas=2", "50s", "fixed"), ("--replicas=0", "12s", "unverified")] {
        let mut shop = Shop::new().await;
        let alert = shop.bad_rollout().await;
        (shop.stanch.config["clusters"][0]["settle"], shop.stanch.config["defaults"]["hold"]) =
            (json!(settle), json!("8s"));
        shop.stanch.start().await;
        let id = shop.stanch.fire(alert).await;
        shop.stanch.approve(&id).await;
        check_passes(&shop, &id).await;
        assert_eq!(shop.stanch.fire(shop.alert("KubeDeploymentReplicasMismatch", "deployment", "web")).await, id);
        shop.namespace.kubectl(&["scale", "deployment/web", replicas]).await;
        shop.stanch.ends(&id, outcome).await;
        assert_eq!(shop.writes(), 1);
    }
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn the_hold_outlasts_a_slow_crash() {
    let mut shop = Shop::new().await;
    shop.deploy("web", 0, "sleep 6; exit 4", json!({})).await;
    shop.namespace.kubectl(&["rollout", "status", "deployment/web"]).await;
    shop.deploy("web", 1, "sleep 6; exit 3", json!({})).await;
    let pod = shop.pods_saying("\"restartCount\":2", 1).await.remove(0);
    shop.stanch.start().await;
    let id = shop.stanch.fire(shop.alert("KubePodCrashLooping", "pod", &pod)).await;
    shop.stanch.approve(&id).await;
    assert_says(&shop.stanch.ends(&id, "undone").await, &["passed, then failed again"]);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn a_rollback_skips_a_failed_hotfix_and_waits_for_a_pause_on_its_pod() {
    let mut shop = Shop::new().await;
    shop.bad_rollout().await;
    shop.deploy("web", 1, "exit 5", json!({"readinessProbe": {"exec": {"command": ["false"]}}})).await;
    let pod = shop.pods_saying("\"exitCode\":5", 1).await.remove(0);
    shop.stanch.start().await;
    let id = shop.stanch.fire(shop.alert("KubePodCrashLooping", "pod", &pod)).await;
    let named = format!("pod/{}/{pod}@prod", shop.namespace.name);
    assert_eq!(shop.stanch.cli(&["pause", "--target", &named]).await.status, 0);
    shop.stanch.approve(&id).await;
    until("the change to be held", async || (shop.stanch.session(&id).await["card"]["status"] == "held").then_some(()))
        .await;
    assert_eq!(shop.stanch.cli(&["resume", "--target", &named]).await.status, 0);
    assert_says(&shop.stanch.ends(&id, "fixed").await, &["Since revision 2", "from revision 3 to 1"]);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn a_stateful_sets_stuck_pod_goes_with_its_rollback_and_with_an_undo() {
    let mut shop = Shop::new().await;
    let set = |script| {
        let spec = json!({"selector": {"matchLabels": {"app": "db"}}, "template": template("db", script, json!({}))});
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec}).to_string()
    };
    shop.namespace.apply(&set(SERVES)).await;
    shop.namespace.kubectl(&["rollout", "status", "statefulset/db"]).await;
    shop.namespace.apply(&set(CRASHES)).await;
    shop.pods_saying("\"exitCode\":3", 1).await;
    shop.stanch.start().await;
    let id = shop.stanch.fire(shop.alert("KubePodCrashLooping", "pod", "db-0")).await;
    shop.stanch.approve(&id).await;
    assert_says(
        &shop.stanch.ends(&id, "fixed").await,
        &["roll back statefulset/db from revision 2 to 1, and evict its old pods", "evicted pod/db-0"],
    );

    shop.stanch.kill_9().await;
    let model = ScriptedModel::turns(vec![
        action(json!({"action": "set_image", "image": "localhost/busybox:9"})),
        report("No."),
    ])
    .await;
    shop.stanch.use_model(&model);
    shop.stanch.config["clusters"][0]["settle"] = json!("10s");
    shop.stanch.start().await;
    let id = shop.stanch.fire(shop.alert("DbIsSlow", "statefulset", "db")).await;
    shop.stanch.approve(&id).await;
    assert_says(&shop.stanch.ends(&id, "undone").await, &["evicted pod/db-0"]);
    shop.namespace.kubectl(&["rollout", "status", "statefulset/db"]).await;
}

#[tokio::test]
#[ignore = "needs the cluster, and the lab"]
async fn in_the_lab_series_that_end_with_their_pod_leave_it_to_the_check() {
    let mut shop = Shop::new().await;
    let alert = shop.bad_rollout().await;
    shop.stanch.write("work/metrics", &format!("errors{{pod={}}} 1\n", alert["pod"]));
    let (instance, alertmanager) =
        (exporter(shop.stanch.path("work/metrics")).await, Alertmanager::start_discarding().await);
    let rules = "groups:\n- {name: pods, rules: [{alert: KubePodCrashLooping, expr: errors > 0}]}\n";
    let prometheus = Prometheus::start(&instance, rules, &alertmanager).await;
    wait_for_series(&prometheus, 1).await;
    shop.stanch.config["prometheus"] = json!({"url": prometheus.url()});
    shop.stanch.start().await;
    let id = shop
        .stanch
        .fire(json!({"alertname": alert["alertname"], "namespace": alert["namespace"], "pod": alert["pod"]}))
        .await;
    shop.stanch.approve(&id).await;
    check_passes(&shop, &id).await;
    shop.stanch.write("work/metrics", "");
    assert_says(&shop.stanch.ends(&id, "fixed").await, &["series ended with its pod"]);
}

#[tokio::test]
#[ignore = "needs the cluster"]
async fn someone_elses_rollout_during_the_check_is_neither_undone_nor_claimed() {
    let mut shop = Shop::new().await;
    shop.deploy("web", 1, SERVES, json!({"resources": {"requests": {"cpu": "900"}}})).await;
    shop.pods_saying("Unschedulable", 1).await;
    let useless = action(json!({"action": "set_resources", "cpu_request": "800"}));
    let (_model, id) = shop.investigate(vec![useless, report("Someone stepped in.")]).await;
    shop.stanch.approve(&id).await;
    shop.stanch.wait_for(&id, "verifying").await;
    shop.namespace.kubectl(&["set", "env", "deployment/web", "HOTFIX=1"]).await;
    assert_says(&shop.stanch.ends(&id, "unverified").await, &["someone else has changed deployment/web"]);
    assert_eq!(shop.writes(), 1);
}
