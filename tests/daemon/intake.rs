//! The webhook: what it takes, what it refuses, and what becomes of each alert.

use serde_json::{Value, json};

use crate::{
    fixture::{alert, assert_says, broken, broken_with, started},
    support::{
        daemon::{Stanch, WEBHOOK_TOKEN},
        wait::until,
    },
};

#[tokio::test]
async fn bad_requests_get_their_status_and_cause() {
    let stanch = started(Stanch::new()).await;
    let good = json!({"alerts": [{"labels": alert()}]}).to_string();
    for (token, body, status, cause) in [
        ("wrong", good.clone(), 401, "webhook.token"),
        (&stanch.token("alice"), good, 401, "webhook.token"),
        (WEBHOOK_TOKEN, "hello".into(), 400, "does not start with"),
        (WEBHOOK_TOKEN, r#"{"alerts": [{"labels": "#.into(), 400, "line 1 column"),
        (WEBHOOK_TOKEN, r#"{"text": "hi"}"#.into(), 400, "missing field `alerts`"),
        (WEBHOOK_TOKEN, r#"{"alerts": [{}]}"#.into(), 400, "alerts[0]: it has no labels"),
        (WEBHOOK_TOKEN, format!("{{\"alerts\": [{}", "[".repeat(100_000)), 400, "not an Alertmanager notification"),
        (WEBHOOK_TOKEN, " ".repeat((16 << 20) + 1), 413, "16 MiB"),
    ] {
        let (got, answer) = stanch.post_as(token, "/webhook", body).await;
        assert_eq!(got, status, "{answer}");
        assert_says(answer["error"].as_str().unwrap(), &[cause]);
    }
    assert_eq!(stanch.get("/api/alerts").await["total"], 0);
}

#[tokio::test]
async fn every_alert_has_a_session_or_a_reason() {
    let stanch = broken();
    stanch.write("rules/quiet.yaml", "rules: [{name: quiet, match: ['env=\"dev\"'], ignore: true}]");
    let stanch = started(stanch).await;
    let firing = |labels: Value| json!({"status": "firing", "labels": labels});
    stanch
        .send(json!([
            firing(alert()),
            {"labels": "not a map"},
            firing(json!({"alertname": "A", "instance": "localhost", "env": "dev"})),
            firing(json!({"alertname": "A", "instance": "db-9.example.com:9100"})),
            firing(json!({"alertname": "DatasourceNoData", "instance": "localhost"})),
            {"status": "resolved", "labels": {"alertname": "B", "instance": "localhost"}},
        ]))
        .await;
    let alerts = stanch.get("/api/alerts").await;
    let (newest, [first]) = alerts["items"].as_array().unwrap().split_last_chunk().unwrap();
    assert!(first["session"].is_string() && first["reason"].is_null());
    let reasons =
        ["had resolved", "monitoring itself", "db-9.example.com is not under `hosts`", "`quiet` ignores", "alerts[1]"];
    assert_eq!(newest.len(), reasons.len());
    newest.iter().zip(reasons).for_each(|(alert, reason)| assert_says(alert["reason"].as_str().unwrap(), &[reason]));
}

#[tokio::test]
async fn a_resend_is_the_same_alert_and_a_new_firing_is_not() {
    let mut stanch = broken();
    stanch.config["limits"] = json!({"flap": "0s"});
    stanch.start().await;
    futures_util::future::join_all((0..20).map(|_| stanch.send(json!([{"labels": alert()}, {"labels": alert()}]))))
        .await;
    let first = stanch.fire(alert()).await;
    assert_eq!(
        (&stanch.get("/api/alerts").await["total"], &stanch.get("/api/sessions").await["total"]),
        (&json!(1), &json!(1))
    );

    stanch.resolve(alert()).await;
    stanch.ends(&first, "resolved").await;
    assert_ne!(stanch.fire(alert()).await, first);
    assert_eq!(stanch.get("/api/alerts").await["total"], 2);
}

#[tokio::test]
async fn alerts_on_one_target_share_a_session_and_one_fix() {
    let stanch = started(broken()).await;
    let first = stanch.fire(alert()).await;
    stanch.approval(&first).await;
    let second = stanch.fire(json!({"alertname": "Broken", "instance": "LOCALHOST:9256", "severity": "page"})).await;
    assert_eq!(first, second);
    stanch.probed(&first, 2).await;
    stanch.approve(&first).await;
    stanch.ends(&first, "fixed").await;
    assert_eq!(crate::fixture::runs(&stanch), 1);
}

#[tokio::test]
async fn sessions_over_the_rate_wait_in_the_store() {
    let mut stanch = broken();
    stanch.config["hosts"] = json!([{"match": ["127.0.0.0/8"], "local": true}]);
    stanch.config["limits"] = json!({"sessions_per_minute": 1});
    stanch.start().await;
    let on = |host: &str| json!({"alertname": "Broken", "instance": host});
    stanch.approval(&stanch.fire(on("127.0.0.1")).await).await;
    let (second, third) = (stanch.fire(on("127.0.0.2")).await, stanch.fire(on("127.0.0.3")).await);
    assert_eq!(stanch.get("/api/sessions?state=queued").await["total"], 2);

    stanch.resolve(on("127.0.0.2")).await;
    assert!(!stanch.ends(&second, "resolved").await.contains("$ cat"));
    stanch.kill_9().await;
    stanch.start().await;
    stanch.approval(&third).await;
}

#[tokio::test]
async fn lists_are_paged_newest_first_and_need_a_persons_token() {
    let stanch = started(Stanch::new()).await;
    stanch.send((0..5).map(|number| json!({"labels": {"alertname": format!("A{number}")}})).collect()).await;
    let (mut names, mut path) = (Vec::new(), Some("/api/alerts?limit=2".to_owned()));
    while let Some(page) = path {
        let page = stanch.get(&page).await;
        assert_eq!(page["total"], 5);
        names.extend(page["items"].as_array().unwrap().iter().map(|alert| alert["labels"]["alertname"].clone()));
        path = page["next"].as_str().map(|next| format!("/api/alerts?limit=2&after={next}"));
    }
    assert_eq!(names, ["A4", "A3", "A2", "A1", "A0"]);
    for path in ["/api/alerts", "/api/sessions", "/api/sessions/0000000000", "/api/approvals", "/api/outputs/x"] {
        for token in ["", WEBHOOK_TOKEN, &stanch.token("nobody")] {
            assert_eq!(stanch.get_as(token, path).await.0, 401, "{path}");
        }
    }
    for (path, status) in
        [("/api/alerts?limit=0", 400), ("/api/sessions?state=asleep", 400), ("/api/sessions/0000000000", 404)]
    {
        assert_eq!(stanch.get_as(&stanch.token("vera"), path).await.0, status, "{path}");
    }
}

#[tokio::test]
async fn a_shared_command_fixes_only_the_alert_whose_check_ran() {
    let stanch = started(broken_with(json!({"verify": "grep -qx {{ labels.wants }} $WORK/state"}), json!({}))).await;
    let wanting = |word: &str| json!({"alertname": "Broken", "instance": "localhost", "wants": word});
    let id = stanch.fire(wanting("ok")).await;
    stanch.approval(&id).await;
    stanch.fire(wanting("more")).await;
    stanch.probed(&id, 2).await;
    stanch.approve(&id).await;
    until("the other alert's own approval", async || (stanch.approval(&id).await == format!("{id}-2")).then_some(()))
        .await;
}

#[tokio::test]
async fn alerts_that_outlive_their_fix_reopen_their_session_together() {
    let mut stanch = broken();
    stanch.config["limits"] = json!({"reopen_after": "0s"});
    stanch.start().await;
    let both =
        json!([{"labels": alert()}, {"labels": {"alertname": "Broken", "instance": "localhost", "part": "second"}}]);
    let id = stanch.fire(alert()).await;
    for probed in [2, 4] {
        stanch.write("work/state", "broken\n");
        stanch.send(both.clone()).await;
        stanch.probed(&id, probed).await;
        stanch.approve(&id).await;
        stanch.ends(&id, "fixed").await;
    }
    assert_eq!((&stanch.get("/api/sessions").await["total"], crate::fixture::runs(&stanch)), (&json!(1), 2));
}

#[tokio::test]
async fn an_oversized_alert_is_kept_and_unreadable_ones_stay_apart() {
    let stanch = started(Stanch::new()).await;
    for name in ["DbDown", "WebDown"] {
        let large = json!({"labels": {"alertname": "Large"}, "annotations": {"trace": "x".repeat(140_000)}});
        stanch.send(json!([large, {"status": "odd", "labels": {"alertname": name}}])).await;
    }
    assert_says(&stanch.get("/api/alerts").await.to_string(), &["annotations were left out", "DbDown", "WebDown"]);
    assert_says(&stanch.read("log"), &["the alert WebDown opens no session: it cannot be read"]);
}
