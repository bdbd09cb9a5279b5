//! Metrics from a real Prometheus, logs from a fake Loki, and the chart.

use serde_json::{Value, json};

use crate::{
    fixture::{alert, assert_says, broken, card_saying, thread_saying},
    model::{investigate, report},
    prometheus::{exporter, wait_for_series},
    reasoning::bare,
    support::{
        browser::Browser,
        daemon::Stanch,
        loki::FakeLoki,
        model::{Reply, ScriptedModel},
        monitoring::Prometheus,
        slack::FakeSlack,
        wait::until,
    },
};

const HOSTILE: &str = r#"cart"} or vector(7) #|.*\"#;

async fn with_prometheus(stanch: &mut Stanch) -> Prometheus {
    stanch.write("work/metrics", &format!("errors{{part=\"cart\"}} 3.14159265\nerrors{{part={HOSTILE:?}}} 5\n"));
    let rules = "groups: [{name: shop, rules: [{alert: Broken, expr: (errors > 2) and on () up}]}]";
    let prometheus = Prometheus::pushing_to(&exporter(stanch.path("work/metrics")).await, rules, json!([])).await;
    wait_for_series(&prometheus, 2).await;
    stanch.config["prometheus"] = json!({"url": prometheus.url()});
    prometheus
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn the_model_queries_and_lists_metrics_even_for_an_alert_with_no_target() {
    let mut stanch = Stanch::new();
    let _prometheus = with_prometheus(&mut stanch).await;
    let calls = Reply::calls(vec![
        ("query_metrics", json!({"query": "errors{part='cart'}"})),
        ("query_metrics", json!({"query": "sum(errors)", "range": "1m"})),
        ("query_metrics", json!({"query": "errors{"})),
        ("list_metrics", json!({"selector": "{part='cart'}"})),
        ("list_metrics", json!({"label": "job"})),
        ("list_metrics", json!({"label": "../../admin"})),
    ]);
    let model = ScriptedModel::turns(vec![calls, report("The cart errs.")]).await;
    stanch.use_model(&model);
    stanch.start().await;
    assert_says(&stanch.ends(&stanch.fire(json!({"alertname": "Slow"})).await, "diagnosed").await, &["The cart errs."]);
    let requests = model.requests();
    assert_eq!(requests[0].tool_names(), ["query_metrics", "list_metrics", "analyze_output", "report"]);
    let words = [
        r#"part="cart"} 3.1416"#,
        "{} min=8.1416 at ",
        "Prometheus: invalid parameter",
        " instance job part\n",
        "\nerrors\n",
        "]\nnode",
    ];
    assert_says(&requests[1].all_text(), &words);
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_label_in_a_probes_query_selects_its_own_series_whatever_it_holds() {
    let mut stanch = broken();
    let _prometheus = with_prometheus(&mut stanch).await;
    let playbook = r#"
name: mend
target: host
probes:
  equal: {query_metrics: {query: 'errors{part="{{ labels.part }}"}'}}
  alike: {query_metrics: {query: 'count(errors{part=~"{{ labels.part }}"})'}}
findings:
  - when: "true"
    say: "It is {{ probes.equal.stdout | extract(' (\\S+)$') | int }} in {{ probes.alike.stdout | trim }}."
"#;
    stanch.write("playbooks/mend.yaml", playbook);
    stanch.start().await;
    let id = stanch.fire(json!({"alertname": "Broken", "instance": "localhost", "part": HOSTILE})).await;
    assert_says(&stanch.ends(&id, "diagnosed").await, &["It is 5 in {} 1."]);

    stanch.write("playbooks/mend.yaml", &playbook.replace(r#"="{{ labels.part }}""#, "=`{{ labels.part }}`"));
    assert_says(&stanch.cli(&["check"]).await.stderr, &["mend.yaml:5", "within double quotes"]);
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn the_thread_gets_a_chart_of_the_alerts_own_series_and_does_without_it_if_need_be() {
    for may_upload in [true, false] {
        let (slack, mut stanch) = (FakeSlack::start().await, broken());
        let _prometheus = with_prometheus(&mut stanch).await;
        stanch.use_slack(&slack);
        if !may_upload {
            slack.forbid_uploads();
        }
        stanch.start().await;
        let id = stanch.fire(json!({"alertname": "Broken", "host": "localhost", "part": "cart"})).await;
        let card = card_saying(&slack, "waiting for approval").await;
        if !may_upload {
            stanch.logs("the chart was left out").await;
            thread_saying(&slack, "Approval needed").await;
            continue;
        }
        let file = until("the chart", async || slack.files().pop()).await;
        assert_eq!(
            (&*file.title, file.thread_ts, &file.bytes[..4]),
            ("Chart of errors (threshold 2)", Some(card.ts), &b"\x89PNG"[..])
        );
        let session = stanch.session(&id).await;
        let chart =
            &session["events"].as_array().unwrap().iter().find(|event| event["type"] == "charted").unwrap()["chart"];
        let series: Vec<Vec<Option<f64>>> = serde_json::from_value(chart["series"].clone()).unwrap();
        assert!(series.len() == 1 && series[0].iter().flatten().all(|value| value.round() == 3.0), "{chart}");
        let browser = Browser::signed_in(&stanch, "vera").await;
        browser.open(&stanch.url(&format!("/sessions/{id}"))).await;
        assert_eq!(browser.evaluate("document.querySelector('figure img').naturalWidth").await, 1200);
    }
}

fn use_loki(stanch: &mut Stanch, loki: &FakeLoki) {
    stanch.config["loki"] = json!({"url": loki.url(), "headers": {"X-Scope-OrgID": FakeLoki::TENANT}});
}

#[tokio::test]
async fn logs_come_in_order_and_redacted_for_a_probe_and_for_the_model() {
    let (loki, mut stanch) = (FakeLoki::start().await, broken());
    use_loki(&mut stanch, &loki);
    stanch.write("playbooks/mend.yaml", r#"{name: mend, target: host, probes: {log: {query_logs: {query: '{app="shop"} |~ "{{ labels.instance }}.{{ host }}"', since: 5m}}}}"#);
    let query = |arguments: Value| Reply::call("query_logs", arguments);
    let (model, id) = investigate(
        &mut stanch,
        vec![query(json!({"query": "errors please"})), query(json!({"query": "{app=`shop`}", "limit": 99_999}))],
    )
    .await;
    stanch.ends(&id, "diagnosed").await;
    let requests = model.requests();
    assert_eq!(loki.queries()[0], r#"{app="shop"} |~ "localhost:9100.localhost""#);
    assert_says(&requests[1].last_text(), &["Loki: parse error"]);
    let lines: Vec<_> =
        requests[2].last_text().lines().skip(1).map(|line| line.split_once(' ').unwrap().1.to_owned()).collect();
    assert_eq!(
        lines,
        [r#"{pod="a"} first"#, r#"{pod="b"} second, password=[redacted]"#, r#"{pod="a"} third: out of memory"#]
    );
    stanch.config.as_object_mut().unwrap().remove("model");
    stanch.write_config();
    assert_says(&stanch.cli(&["check", "--live"]).await.stdout, &["Loki answers."]);
}

#[tokio::test]
async fn while_any_output_is_withheld_the_model_cannot_query_logs() {
    let (loki, mut stanch) = (FakeLoki::start().await, bare());
    use_loki(&mut stanch, &loki);
    stanch.config["hosts"]
        .as_array_mut()
        .unwrap()
        .push(json!({"match": "vault.test", "local": true, "withhold": ["model"]}));
    let (model, id) =
        investigate(&mut stanch, vec![Reply::call("query_logs", json!({"query": "{host=`vault.test`}"}))]).await;
    stanch.ends(&id, "diagnosed").await;
    assert_says(&model.requests()[1].last_text(), &["no such tool"]);
    assert_eq!((loki.queries().len(), stanch.fire(alert()).await), (0, id));
}
