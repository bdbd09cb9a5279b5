//! Each sender's body, way of signing in, and idea of when an alert is over.

use aws_lc_rs::hmac;
use jiff::Timestamp;
use serde_json::{Value, json};
use stanch::period::Period;

use crate::{
    fixture::{alert, assert_says, broken, broken_with, runs, started},
    prometheus::exporter,
    route::payloads,
    support::{
        daemon::{Stanch, WEBHOOK_TOKEN},
        monitoring::{Alertmanager, Prometheus},
        wait::until,
    },
};

#[tokio::test]
async fn every_sample_is_taken_whole_and_the_monitorings_own_open_nothing() {
    let (stanch, mut total) = (started(Stanch::new()).await, 0);
    for (file, expected) in payloads() {
        let body = std::fs::read_to_string(&file).unwrap();
        let path = if body.starts_with('[') { "/api/v2/alerts" } else { "/webhook" };
        assert_eq!(
            stanch.post_as(WEBHOOK_TOKEN, path, body).await,
            (200, json!({"accepted": expected.len()})),
            "{file}"
        );
        total += expected.len();
    }
    let alerts = stanch.alerts().await;
    assert_eq!(alerts.len(), total);
    for name in ["Watchdog", "DatasourceNoData", "TestAlert"] {
        let alert = alerts.iter().find(|alert| alert["labels"]["alertname"] == name).unwrap();
        assert_says(alert["reason"].as_str().unwrap(), &["the monitoring itself"]);
    }
    assert!(stanch.metric("stanch_alerts_truncated_total").await > 0.0);
    assert_says(&stanch.read("log"), &["set its `max_alerts` to 0"]);
}

#[tokio::test]
async fn a_monitoring_outage_starts_no_fix_under_a_rule_that_takes_everything() {
    let stanch =
        started(broken_with(json!({}), json!({"match": [], "autonomy": "auto", "target": "host/localhost"}))).await;
    let named = |name: &str| json!({"labels": {"alertname": name, "instance": "localhost"}});
    let no_data = json!({"labels": alert(), "annotations": {"grafana_state_reason": "NoData"}});
    stanch
        .send(json!([
            named("DatasourceNoData"),
            named("DatasourceError"),
            named("TestAlert"),
            named("Watchdog"),
            no_data
        ]))
        .await;
    assert_eq!(
        (stanch.alerts().await.len(), &stanch.get("/api/sessions").await["total"], runs(&stanch)),
        (5, &json!(0), 0)
    );
}

#[tokio::test]
async fn the_token_also_serves_as_a_password_or_as_the_key_of_a_signature() {
    let stanch = started(Stanch::new()).await;
    let (client, body) = (
        reqwest::Client::builder().no_proxy().build().unwrap(),
        json!({"alerts": [{"labels": {"a": "b"}}]}).to_string(),
    );
    let sign = |key: &str, text: &str| {
        hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), text.as_bytes()))
    };
    let post = |path| client.post(stanch.url(path)).body(body.clone());
    let signed = |tag: String| post("/webhook").header("X-Grafana-Alerting-Signature", tag);
    for (request, status) in [
        (post("/webhook").basic_auth("anyone", Some(WEBHOOK_TOKEN)), 200),
        (post("/api/v2/alerts").basic_auth("", Some(WEBHOOK_TOKEN)), 200),
        (client.put(stanch.url("/webhook")).bearer_auth(WEBHOOK_TOKEN).body(body.clone()), 200),
        (signed(sign(WEBHOOK_TOKEN, &body)), 200),
        (post("/webhook").basic_auth(WEBHOOK_TOKEN, Some("")), 401),
        (signed(sign("another key", &body)), 401),
        (signed(sign(WEBHOOK_TOKEN, "another body")), 401),
        (signed(String::new()), 401),
        (post("/api/v2/alerts"), 401),
    ] {
        let shown = format!("{request:?}");
        assert_eq!(request.send().await.unwrap().status(), status, "{shown}");
    }
}

#[tokio::test]
async fn a_pushed_alert_expires_at_its_end_unless_it_is_pushed_again() {
    let stanch = started(broken()).await;
    let ending_in =
        |seconds, labels: Value| json!({"labels": labels, "endsAt": Period::seconds(seconds).after(Timestamp::now())});
    let renewed = json!({"alertname": "Renewed", "instance": "elsewhere.invalid"});
    stanch.push(json!([ending_in(600, alert()), ending_in(2, renewed.clone()), ending_in(600, renewed)])).await;
    let id = stanch.alerts().await[1]["session"].as_str().unwrap().to_owned();
    stanch.approval(&id).await;
    stanch.push(json!([ending_in(3, alert())])).await;
    assert_says(&stanch.ends(&id, "resolved").await, &["no resolution came", "no longer reported", "Withdrawn"]);
    assert_eq!(stanch.alerts().await.iter().map(|alert| &alert["status"]).collect::<Vec<_>>(), ["firing", "resolved"]);
}

#[tokio::test]
async fn an_alert_expires_across_a_restart_whatever_end_its_sender_gave() {
    let mut stanch = Stanch::new();
    stanch.config["limits"] = json!({"alert_expiry": "2s"});
    stanch.start().await;
    let labels = |name: &str| json!({"alertname": name, "instance": "elsewhere.invalid"});
    stanch.push(json!([{"labels": labels("Pushed"), "endsAt": "2999-01-01T00:00:00Z"}])).await;
    stanch.send(json!([{"labels": labels("Sent")}])).await;
    stanch.kill_9().await;
    stanch.start().await;
    let expired =
        async || (stanch.alerts().await.iter().filter(|alert| alert["doubt"].is_string()).count() == 2).then_some(());
    until("both to expire", expired).await;
}

#[tokio::test]
async fn the_late_copies_of_an_ha_pair_change_nothing() {
    let stanch = started(broken()).await;
    let (began, ended) = (Period::minutes(9).before(Timestamp::now()), Period::minutes(1).before(Timestamp::now()));
    let sent = |status: &str| json!([{"status": status, "labels": alert(), "startsAt": began, "endsAt": ended}]);
    for status in ["firing", "firing", "resolved", "firing", "resolved"] {
        stanch.send(sent(status)).await;
    }
    assert_eq!(stanch.alerts().await.iter().map(|alert| &alert["status"]).collect::<Vec<_>>(), ["resolved"]);

    // One replica goes on firing, and the other repeats its resolution.
    let other = json!({"labels": alert(), "startsAt": Period::minutes(8).before(Timestamp::now())});
    stanch.push(json!([other, {"labels": alert(), "startsAt": began, "endsAt": ended}])).await;
    assert_eq!(stanch.alerts().await[0]["status"], "firing");
    assert_eq!(stanch.get("/api/sessions").await["total"], 1);
}

#[tokio::test]
async fn a_rule_takes_its_target_from_labels_and_never_leaves_the_inventory() {
    let stanch = started(broken_with(json!({}), json!({"target": "host/{{ labels.server }}"}))).await;
    let on = |server: Value| json!({"alertname": "Broken", "instance": "exporter.invalid:9187", "server": server});
    assert_eq!(stanch.session(&stanch.fire(on(json!("localhost:5432"))).await).await["target"], "host/localhost");
    for (server, reason) in [
        (json!("db-9.invalid"), "not under `hosts`"),
        (json!("a b"), "is not a target"),
        (Value::Null, "no label `server`"),
    ] {
        stanch.send(json!([{"labels": on(server)}])).await;
        assert_says(stanch.alerts().await[0]["reason"].as_str().unwrap(), &[reason]);
    }
}

#[tokio::test]
async fn alerts_with_no_target_join_by_name() {
    let stanch = started(Stanch::new()).await;
    stanch
        .send(json!([{"labels": {"alertname": "Slow", "zone": "a"}, "annotations": {"summary": "Checkout is slow."}}]))
        .await;
    let id = stanch.alerts().await[0]["session"].as_str().unwrap().to_owned();
    assert_says(&stanch.ends(&id, "diagnosed").await, &["Checkout is slow.", "not looked into"]);
    assert_eq!(stanch.fire(json!({"alertname": "Slow", "zone": "b"})).await, id);
    assert_ne!(stanch.fire(json!({"alertname": "Other"})).await, id);
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn prometheus_and_its_alertmanager_both_deliver_and_make_one_alert_across_kills() {
    let mut stanch = broken();
    stanch.config["hosts"][0]["match"] = json!(["127.0.0.1"]);
    stanch.write("work/metrics", "errors{part=\"a\"} 1\n");
    stanch.start().await;
    let alertmanager = Alertmanager::start(&stanch.url("/webhook"), WEBHOOK_TOKEN).await;
    let receivers = json!([
        {"static_configs": [{"targets": [alertmanager.address()]}]},
        {"static_configs": [{"targets": [stanch.config["listen"]]}], "basic_auth": {"username": "prometheus", "password": WEBHOOK_TOKEN}},
    ]);
    let rules = "groups: [{name: shop, rules: [{alert: Broken, expr: errors > 0}]}]";
    let prometheus = Prometheus::pushing_to(&exporter(stanch.path("work/metrics")).await, rules, receivers).await;
    for source in ["push", "webhook"] {
        let name = format!("stanch_alerts_received_total{{source=\"{source}\"}}");
        until(&name, async || (stanch.metric(&name).await > 0.0).then_some(())).await;
    }
    let id = stanch.alerts().await[0]["session"].as_str().unwrap().to_owned();
    let approval = stanch.approval(&id).await;

    stanch.kill_9().await;
    stanch.write("work/metrics", "errors{part=\"a\"} 1\nerrors{part=\"b\"} 1\n");
    stanch.start().await;
    stanch.probed(&id, 2).await;
    assert_eq!((stanch.alerts().await.len(), stanch.approval(&id).await), (2, approval));

    // With both killed, no resolution ever comes.
    drop(alertmanager);
    let pushes = async || stanch.metric("stanch_alerts_received_total{source=\"push\"}").await;
    let before = pushes().await;
    until("later pushes", async || (pushes().await > before + 4.0).then_some(())).await;
    drop(prometheus);
    assert_says(&stanch.ends(&id, "resolved").await, &["no resolution came"]);
}

#[tokio::test]
async fn an_alert_that_grafana_first_raised_for_no_data_is_worked_on_once_it_is_real() {
    let stanch = started(broken()).await;
    stanch.send(json!([{"labels": alert(), "annotations": {"grafana_state_reason": "NoData"}}])).await;
    stanch.approval(&stanch.fire(alert()).await).await;
}
