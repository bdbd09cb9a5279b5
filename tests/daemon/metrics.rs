//! `/metrics`, and the alert rules that are shipped for it.

use regex::Regex;
use serde_json::{Value, json};

use crate::{
    fixture::{alert, broken, started},
    support::{daemon::Stanch, monitoring::Prometheus, wait::until},
};

const RULES: &str = include_str!("../../deploy/prometheus-rules.yaml");

#[tokio::test]
async fn the_figures_follow_a_session_and_no_alert_adds_a_series() {
    let stanch = started(broken()).await;
    let series = stanch.metrics().await.lines().count();
    let id = stanch.fire(alert()).await;
    stanch.approval(&id).await;
    stanch.get("/api/approvals").await;
    assert_eq!(stanch.metric("stanch_approvals_pending").await, 1.0);
    stanch.approve(&id).await;
    stanch.ends(&id, "fixed").await;
    stanch
        .send(
            (0..50)
                .map(|n| json!({"labels": {"alertname": format!("A{n}"), "instance": format!("h{n}.invalid")}}))
                .collect(),
        )
        .await;
    stanch.post_as("wrong", "/webhook", "").await;
    stanch.get("/api/sessions").await;
    for (name, value) in [
        ("alerts_received_total{source=\"webhook\"}", 51.0),
        ("alerts_routed_total{fate=\"session\"}", 1.0),
        ("alerts_routed_total{fate=\"outside_inventory\"}", 50.0),
        ("intake_refused_total{cause=\"unauthorized\"}", 1.0),
        ("approvals_total{decision=\"approved\"}", 1.0),
        ("approvals_pending", 0.0),
        ("changes_total", 1.0),
        ("sessions_finished_total{outcome=\"fixed\"}", 1.0),
        ("queue_wait_seconds_count", 1.0),
    ] {
        assert_eq!(stanch.metric(&format!("stanch_{name}")).await, value, "{name}");
    }
    assert_eq!(stanch.metrics().await.lines().count(), series);
}

#[tokio::test]
async fn the_shipped_rules_use_only_series_that_exist() {
    let metrics = started(Stanch::new()).await.metrics().await;
    for series in Regex::new(r#"stanch_\w+(\{\w+="\w+"\})?"#).unwrap().find_iter(RULES) {
        assert!(metrics.lines().any(|line| line.starts_with(series.as_str())), "{}", series.as_str());
    }
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn prometheus_reads_the_metrics_and_a_shipped_rule_sees_a_failed_reload() {
    let stanch = started(Stanch::new()).await;
    let prometheus = Prometheus::pushing_to(stanch.config["listen"].as_str().unwrap(), RULES, json!([])).await;
    stanch.write("rules/bad.yaml", "rules: 7");
    stanch.reload().await;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let raised = until("a rule to see it", async || {
        let answer: Value =
            client.get(format!("{}/api/v1/alerts", prometheus.url())).send().await.ok()?.json().await.ok()?;
        let names = answer["data"]["alerts"].as_array()?.iter().map(|alert| alert["labels"]["alertname"].clone());
        // The job here is not called `stanch`.
        Some(names.filter(|name| name != "StanchDown").collect::<Vec<_>>()).filter(|names| !names.is_empty())
    });
    assert_eq!(raised.await, ["StanchReloadFailed"]);
}
