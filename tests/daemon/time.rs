//! Schedules, maintenance windows and pruning.

use jiff::Timestamp;
use serde_json::{Value, json};
use stanch::{
    period::Period,
    store::{Log, SledStore, Store},
};

use crate::{
    fixture::{alert, assert_says, broken, broken_with, card_saying, runs, started},
    support::{daemon::Stanch, slack::FakeSlack, wait::until},
};

const EVERY_SECOND: &str = "* * * * * *";

fn scheduled() -> Stanch {
    let stanch = broken_with(
        json!({}),
        json!({"match": null, "schedule": {"cron": EVERY_SECOND, "targets": ["host/localhost"]}}),
    );
    stanch.write("rules/all.yaml", "rules: [{name: takes-all-else, match: [], ignore: true}]");
    stanch
}

async fn checks(stanch: &Stanch, result: &str, more: f64) {
    let name = format!("stanch_health_checks_total{{result=\"{result}\"}}");
    let before = stanch.metric(&name).await;
    until(&name, async || (stanch.metric(&name).await >= before + more).then_some(())).await;
}

#[tokio::test]
async fn a_schedule_speaks_only_on_a_finding_and_then_once() {
    let (slack, mut stanch) = (FakeSlack::start().await, scheduled());
    stanch.use_slack(&slack);
    stanch.write("work/state", "ok\n");
    stanch.start().await;
    checks(&stanch, "healthy", 2.0).await;
    assert_eq!((slack.messages().len(), stanch.alerts().await.len()), (0, 0));

    stanch.write("work/state", "broken\n");
    assert_says(
        &card_saying(&slack, "waiting for approval").await.all_text(),
        &["mend on localhost", "The state file says broken."],
    );
    checks(&stanch, "finding", 2.0).await;
    stanch.write("work/state", "ok\n");
    card_saying(&slack, "resolved by itself").await;
    assert_eq!((&stanch.get("/api/sessions").await["total"], stanch.alerts().await.len()), (&json!(1), 1));
}

#[tokio::test]
async fn a_check_that_cannot_finish_is_no_sign_of_health() {
    let mut stanch = scheduled();
    stanch.config["limits"] = json!({"read_timeout": "1s"});
    stanch.start().await;
    checks(&stanch, "finding", 1.0).await;
    let fifo = stanch.path("work/fifo");
    rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, rustix::fs::Mode::RWXU).unwrap();
    std::fs::rename(fifo, stanch.path("work/state")).unwrap();
    stanch.logs("the schedule `mend` cannot check host/localhost: the probe state").await;
    assert_eq!(stanch.alerts().await[0]["status"], "firing");
}

/// A window that opened a minute ago, and closes in so many seconds.
fn window(seconds: u64, then: &str) -> Value {
    let opened = Period::minutes(1).before(Timestamp::now());
    json!([{"cron": opened.strftime("%S %M %H * * *").to_string(), "for": Period::seconds(60 + seconds), "then": then}])
}

#[tokio::test]
async fn in_a_window_a_rule_holds_back_and_afterwards_the_alert_gets_its_turn() {
    for (then, words) in [("observe", "Would run"), ("ignore", "maintenance window until")] {
        let stanch = started(broken_with(json!({}), json!({"autonomy": "auto", "maintenance": window(8, then)}))).await;
        stanch.send(json!([{"labels": alert()}])).await;
        let alert = stanch.alerts().await.remove(0);
        let said = match alert["session"].as_str() {
            Some(id) => stanch.ends(id, "diagnosed").await,
            None => alert["reason"].to_string(),
        };
        assert_says(&said, &[words]);
        assert_eq!(runs(&stanch), 0);
        until("the fix", async || (runs(&stanch) == 1).then_some(())).await;
    }
}

#[tokio::test]
async fn a_window_that_opens_while_an_approval_waits_puts_the_change_off_until_it_closes() {
    let mut stanch = started(broken()).await;
    let id = stanch.fire(alert()).await;
    stanch.approval(&id).await;
    stanch.config["defaults"]["maintenance"] = window(8, "observe");
    stanch.reload().await;
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, "cancelled").await, &["maintenance window"]);
    until("a new approval", async || (stanch.session(&id).await["approval"] == format!("{id}-2")).then_some(())).await;
    assert_eq!(runs(&stanch), 0);
}

#[tokio::test]
async fn pruning_takes_what_is_over_and_leaves_what_is_open_and_the_audit() {
    let (slack, mut stanch) = (FakeSlack::start().await, broken());
    stanch.use_slack(&slack);
    stanch.write("work/state", &"broken\n".repeat(2000));
    stanch.start().await;
    let old = stanch.fire(alert()).await;
    stanch.approve(&old).await;
    card_saying(&slack, "fixed").await;
    stanch.resolve(alert()).await;
    stanch.write("work/state", "broken\n");
    let other = json!({"alertname": "Broken", "instance": "localhost", "part": "other"});
    let open = stanch.fire(other.clone()).await;
    card_saying(&slack, "waiting for approval").await;

    stanch.config["prune"] = json!({"cron": EVERY_SECOND, "sessions": "0s", "alerts": "0s"});
    stanch.reload().await;
    stanch.logs("pruned 1 session and 1 alert").await;
    assert_eq!(stanch.get_as(&stanch.token("alice"), &format!("/api/sessions/{old}")).await.0, 404);
    assert_eq!((&stanch.get("/api/sessions").await["total"], &stanch.alerts().await[0]["labels"]), (&json!(1), &other));
    assert_eq!(stanch.get(&format!("/api/audit?session={old}&action=ran")).await["total"], 1);
    stanch.kill_9().await;

    let store = until("the store", async || SledStore::open(&stanch.path("data")).ok()).await;
    assert!(store.read_log(Log::Sessions, 0, 1000).await.unwrap().iter().all(|entry| entry.name == open));
    for (table, left) in [("output", 0), ("chat-message", 1), ("chat-thread", 1), ("latest-alert", 1), ("alert", 1)] {
        assert_eq!(store.count(table).await.unwrap(), left, "{table}");
    }
}
