//! With `prometheus` set, a fix also needs the alert's own expression to clear while its series still report.

use std::{fs, path::PathBuf, sync::Arc};

use axum::{Router, http::StatusCode, routing::get};
use serde_json::{Value, json};

use crate::{
    fixture::{FIX, assert_says, broken_with, runs},
    support::{
        daemon::Stanch,
        monitoring::{Alertmanager, Prometheus},
        wait::{free_port, until},
    },
};

/// The exporter serves `work/metrics`, and fails while there is no such file.
pub async fn exporter(file: PathBuf) -> String {
    let (listener, file) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(file));
    let address = listener.local_addr().unwrap().to_string();
    let metrics = get(async move || fs::read_to_string(&*file).map_err(|_| StatusCode::SERVICE_UNAVAILABLE));
    tokio::spawn(axum::serve(listener, Router::new().route("/metrics", metrics)).into_future());
    address
}

const RULES: &str =
    "groups:\n- name: shop\n  rules:\n  - {alert: Broken, expr: errors > 0, labels: {severity: page}}\n";
const FIRING: &str = "errors{part=\"cart\"} 1\nerrors{part=\"other\"} 1\n";
/// Another series of the same rule goes on firing, and must not count.
const CLEAR: &str = "sed -i /cart/s/1$/0/ $WORK/metrics";

/// Alertmanager delivers nowhere, so that stanch hears of no resolution.
async fn firing(remedy: Value) -> (Stanch, String, (Prometheus, Alertmanager)) {
    let mut stanch = broken_with(remedy, json!({}));
    stanch.write("work/metrics", FIRING);
    let (instance, alertmanager) =
        (exporter(stanch.path("work/metrics")).await, Alertmanager::start_discarding().await);
    let prometheus = Prometheus::start(&instance, RULES, &alertmanager).await;
    wait_for_series(&prometheus, 2).await;
    stanch.config["prometheus"] = json!({"url": prometheus.url(), "lag": "8s"});
    stanch.config["hosts"][0]["match"] = json!(["127.0.0.1"]);
    stanch.start().await;
    let labels = json!({"alertname": "Broken", "instance": instance, "job": "node", "part": "cart", "severity": "page", "cluster": "prod"});
    let id = stanch.fire(labels).await;
    (stanch, id, (prometheus, alertmanager))
}

pub async fn wait_for_series(prometheus: &Prometheus, count: usize) {
    let (client, url) = (
        reqwest::Client::builder().no_proxy().build().unwrap(),
        format!("{}/api/v1/query?query=errors>0", prometheus.url()),
    );
    until("the series", async || {
        let answer: Value = client.get(&url).send().await.ok()?.json().await.ok()?;
        (answer["data"]["result"].as_array()?.len() == count).then_some(())
    })
    .await;
}

async fn ends_as(remedy: Value, outcome: &str, words: &str) {
    let (stanch, id, _servers) = firing(remedy).await;
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, outcome).await, &[words]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn the_expression_has_the_last_word() {
    tokio::join!(
        ends_as(json!({"run": format!("{FIX}; {CLEAR}")}), "fixed", "has cleared, and its series still report"),
        ends_as(json!({"run": CLEAR, "verify": null}), "fixed", "has cleared"),
        ends_as(json!({"undo": "touch $WORK/undone"}), "undone", "still fires in Prometheus"),
        ends_as(json!({"run": format!("{FIX}; rm $WORK/metrics")}), "unverified", "series no longer report"),
    );
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_change_is_called_off_when_the_expression_has_already_cleared() {
    let (stanch, id, (prometheus, _alertmanager)) = firing(json!({})).await;
    stanch.write("work/metrics", &FIRING.replacen('1', "0", 1));
    wait_for_series(&prometheus, 1).await;
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, "cancelled").await, &["already cleared"]);
    assert_eq!(runs(&stanch), 0);
}

#[tokio::test]
async fn a_prometheus_that_cannot_be_asked_proves_nothing() {
    let mut stanch = broken_with(json!({}), json!({}));
    stanch.config["prometheus"] = json!({"url": format!("http://127.0.0.1:{}", free_port()), "lag": "1s"});
    stanch.start().await;
    let id = stanch.fire(crate::fixture::alert()).await;
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, "unverified").await, &["Prometheus could not be asked"]);
}
