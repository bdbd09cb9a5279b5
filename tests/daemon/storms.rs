//! Many alerts make few sessions and few messages, and the urgent ones go first.

use serde_json::{Value, json};

use crate::{
    fixture::{alert, assert_says, broken, broken_with, card_saying, runs, started},
    support::{
        daemon::{ALICE, Stanch, VIEWER},
        slack::FakeSlack,
        wait::until,
    },
};

/// Every loopback address is a host, and none is connected to.
fn fleet() -> Stanch {
    let mut stanch = broken();
    stanch.config["hosts"] = json!([{"match": ["127.0.0.0/8", "*.test"], "local": true}]);
    stanch
}

fn host(number: usize) -> String {
    format!("web-{number:03}.test")
}

fn on(number: usize, name: &str) -> Value {
    json!({"alertname": name, "instance": host(number)})
}

fn firing(labels: impl IntoIterator<Item = Value>) -> Value {
    labels.into_iter().map(|labels| json!({"labels": labels})).collect()
}

async fn held(stanch: &Stanch) -> usize {
    stanch.routed().await;
    stanch.get("/api/storms").await["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|storm| storm["held"].as_array().unwrap().len())
        .sum()
}

#[tokio::test]
async fn ten_thousand_alerts_on_five_hundred_hosts_make_a_handful_of_messages() {
    let (slack, mut stanch) = (FakeSlack::start().await, fleet());
    stanch.use_slack(&slack);
    stanch.start().await;
    let alert = |number: usize| json!({"alertname": "Broken", "instance": host(number / 20), "part": (number % 20).to_string()});
    for first in (0..10_000).step_by(250) {
        stanch.send(firing((first..first + 250).map(alert))).await;
        if first == 5000 {
            stanch.send(firing([json!({"alertname": "DbDown", "instance": host(7), "severity": "critical"})])).await;
        }
    }
    card_saying(&slack, "DbDown on web-007.test").await;
    let digest = card_saying(&slack, "9900 alerts").await;
    assert_says(&digest.all_text(), &["Storm: Broken", "495 more targets held back", "web-000.test", "and 487 more"]);
    let asked = || slack.messages().iter().filter(|reply| reply.text.starts_with("Approval needed")).count();
    until("five approvals", async || (asked() == 5).then_some(())).await;
    assert_eq!(
        (&stanch.get("/api/sessions").await["total"], &stanch.get("/api/alerts").await["total"]),
        (&json!(6), &json!(10_001))
    );
    let (messages, replies): (Vec<_>, Vec<_>) =
        slack.messages().into_iter().partition(|message| message.thread_ts.is_none());
    assert!(messages.len() == 7 && replies.len() <= 6 * 8, "{} messages and {} replies", messages.len(), replies.len());
    assert_eq!(slack.refusals(), [""; 0]);
}

#[tokio::test]
async fn one_trouble_under_many_names_is_one_storm() {
    for by_host in [true, false] {
        let (stanch, mut alerts) =
            (started(fleet()).await, Vec::from_iter((0..30).flat_map(|host| (0..10).map(move |name| (host, name)))));
        if !by_host {
            fastrand::Rng::with_seed(1).shuffle(&mut alerts);
            alerts.sort_by_key(|(_, name)| *name);
        }
        stanch.send(firing(alerts.into_iter().map(|(host, name)| on(host, &format!("Symptom{name}"))))).await;
        assert_eq!((held(&stanch).await, &stanch.get("/api/storms").await["total"]), (25, &json!(1)));
        assert_eq!(stanch.get("/api/sessions").await["total"], 5);
    }
}

#[tokio::test]
async fn a_person_can_start_any_held_target_and_the_digest_keeps_count() {
    let (slack, mut stanch) = (FakeSlack::start().await, fleet());
    stanch.use_slack(&slack);
    stanch.start().await;
    let all = || (0..200).map(|number| on(number, "Broken"));
    stanch.send(firing(all())).await;
    let digest = card_saying(&slack, "195 more targets").await;
    slack.choose(VIEWER, &digest, &host(50)).await;
    slack.choose(ALICE, &digest, &host(51)).await;
    card_saying(&slack, "194 more targets").await;
    stanch.kill_9().await;
    stanch.start().await;
    stanch.send(firing(all())).await;

    slack.click(ALICE, &digest, "Start 5 more").await;
    slack.reply(ALICE, &digest.ts, &format!("Start {}", host(199))).await;
    assert_says(&stanch.cli(&["start", &host(150)]).await.stdout, &["Working on host/web-150.test"]);
    assert_says(&stanch.cli(&["start", &host(150)]).await.stderr, &["No storm holds"]);
    assert_says(&stanch.cli(&["storms"]).await.stdout, &["host/web-010.test", "Broken"]);
    for number in [51, 9, 199, 150] {
        card_saying(&slack, &format!("Broken on {}", host(number))).await;
    }
    assert_eq!(card_saying(&slack, "187 more targets").await.ts, digest.ts);
    assert_eq!(stanch.get("/api/audit?action=released&by=alice").await["total"], 8);

    stanch.send(all().map(|labels| json!({"status": "resolved", "labels": labels})).collect()).await;
    assert_eq!(card_saying(&slack, "nothing held back").await.ts, digest.ts);
    assert_eq!(stanch.get("/api/sessions").await["total"], 13);
}

#[tokio::test]
async fn critical_alerts_leave_the_queue_first_and_each_rule_gets_its_turn() {
    let mut stanch = fleet();
    stanch.config["limits"] = json!({"sessions_per_minute": 1, "storm": {"targets": 100}});
    stanch.start().await;
    stanch.approval(&stanch.fire(on(0, "Broken")).await).await;
    stanch.send(firing((1..20).map(|number| on(number, "Broken")))).await;
    let quiet = stanch.fire(on(20, "Quiet")).await;
    let critical = stanch.fire(json!({"alertname": "Broken", "instance": host(21), "severity": "Critical"})).await;

    // A new limit starts with a full allowance, which here lets three go.
    stanch.config["limits"]["sessions_per_minute"] = json!(3);
    stanch.reload().await;
    stanch.approval(&critical).await;
    stanch.wait_for(&quiet, "done").await;
    assert!(stanch.get("/api/sessions?state=queued").await["total"].as_u64().unwrap() > 15);
}

#[tokio::test]
async fn an_alert_that_flaps_rejoins_its_session_and_its_thread_stays_short() {
    let (slack, mut stanch) = (FakeSlack::start().await, broken());
    stanch.use_slack(&slack);
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    for _ in 0..6 {
        stanch.approval(&id).await;
        stanch.resolve(alert()).await;
        stanch.ends(&id, "resolved").await;
        assert_eq!(stanch.fire(alert()).await, id);
    }
    stanch.approve(&id).await;
    let card = card_saying(&slack, "fixed").await;
    assert_says(&card.all_text(), &["6 times"]);
    let all: String = slack.messages().iter().map(|message| message.all_text()).collect();
    assert_eq!(
        (all.matches("$ cat").count(), slack.messages().iter().filter(|message| message.thread_ts.is_none()).count()),
        (3, 1)
    );
    assert_says(&all, &["Firing again", "It keeps coming back"]);
    let calls =
        slack.messages().into_iter().filter(|reply| reply.thread_ts.is_some() && reply.all_text().contains(ALICE));
    assert_eq!(calls.count(), 2);
}

#[tokio::test]
async fn a_flap_does_not_bring_back_the_sessions_other_alerts() {
    let stanch = started(Stanch::new()).await;
    let named = |name: &str| json!({"alertname": name, "instance": "localhost"});
    stanch.send(firing([named("Flaps"), named("Steady")])).await;
    let id = stanch.fire(named("Flaps")).await;
    stanch.wait_for(&id, "done").await;
    stanch.resolve(named("Flaps")).await;
    stanch.fire(named("Flaps")).await;
    for name in ["Steady", "Flaps", "Steady"] {
        stanch.wait_for(&id, "done").await;
        stanch.fire(named(name)).await;
    }
    assert_eq!(stanch.session(&id).await["events"].to_string().matches("\"reopened\"").count(), 1);
}

#[tokio::test]
async fn alerts_that_come_one_at_a_time_go_on_with_their_hosts_sessions() {
    let stanch = fleet();
    stanch.write("work/state", "ok\n");
    let stanch = started(stanch).await;
    for (number, part) in (0..7).flat_map(|number| (0..5).map(move |part| (number, part))) {
        stanch.send(firing([json!({"alertname": "Broken", "instance": host(number), "part": part.to_string()})])).await;
        if let Some(id) = stanch.alerts().await[0]["session"].as_str() {
            stanch.wait_for(id, "done").await;
        }
    }
    assert_eq!((&stanch.get("/api/sessions").await["total"], held(&stanch).await), (&json!(7), 2));
}

#[tokio::test]
async fn many_names_in_no_order_share_one_digest_and_one_allowance() {
    let (stanch, mut alerts) =
        (started(fleet()).await, Vec::from_iter((0..100).flat_map(|host| (0..10).map(move |name| (host, name)))));
    fastrand::Rng::with_seed(1).shuffle(&mut alerts);
    stanch.send(firing(alerts.into_iter().map(|(host, name)| on(host, &format!("Symptom{name}"))))).await;
    stanch.routed().await;
    assert_eq!(stanch.get("/api/storms").await["total"], 1);
    assert!(stanch.get("/api/sessions").await["total"].as_u64().unwrap() <= 20);
}

#[tokio::test]
async fn blips_that_resolve_in_the_queue_use_up_no_allowance() {
    let mut stanch = fleet();
    stanch.config["limits"] = json!({"sessions_per_minute": 1});
    stanch.start().await;
    stanch.wait_for(&stanch.fire(on(0, "First")).await, "done").await;
    for status in ["firing", "resolved"] {
        stanch.send((1..6).map(|number| json!({"status": status, "labels": on(number, "Broken")})).collect()).await;
    }
    stanch.fire(on(6, "Broken")).await;
    assert_eq!(held(&stanch).await, 0);
}

#[tokio::test]
async fn a_storm_that_returns_gets_no_more_sessions() {
    let mut stanch = fleet();
    stanch.config["limits"] = json!({"storm": {"window": "2s"}});
    stanch.start().await;
    stanch.send(firing((0..20).map(|number| on(number, "Broken")))).await;
    stanch.approval(&stanch.fire(on(4, "Broken")).await).await;
    until("all five to ask", async || (stanch.get("/api/approvals").await["total"] == 5).then_some(())).await;
    stanch.send((0..20).map(|number| json!({"status": "resolved", "labels": on(number, "Broken")})).collect()).await;
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    stanch.send(firing((0..20).rev().map(|number| on(number, "Broken")))).await;
    assert_eq!((held(&stanch).await, &stanch.get("/api/sessions").await["total"]), (15, &json!(5)));
}

#[tokio::test]
async fn a_flapping_alert_does_not_fill_its_session() {
    let stanch = started(broken()).await;
    let (id, flapping) = (stanch.fire(alert()).await, json!({"alertname": "Flaps", "instance": "localhost"}));
    stanch.approval(&id).await;
    stanch
        .send(
            (0..80)
                .map(|turn| json!({"status": if turn % 2 == 0 { "firing" } else { "resolved" }, "labels": flapping}))
                .collect(),
        )
        .await;
    assert_eq!(stanch.fire(json!({"alertname": "Other", "instance": "localhost"})).await, id);
}

#[tokio::test]
async fn auto_does_not_run_what_a_person_rejected_when_the_alert_comes_back() {
    for flap in ["30m", "0s"] {
        let mut stanch = broken_with(json!({}), json!({"autonomy": "auto"}));
        stanch.config["limits"] = json!({"flap": flap});
        stanch.start().await;
        stanch.cli(&["pause"]).await;
        let id = stanch.fire(alert()).await;
        stanch.wait_for(&id, "waiting").await;
        stanch.cli(&["reject", &id]).await;
        stanch.ends(&id, "rejected").await;
        stanch.cli(&["resume"]).await;
        stanch.resolve(alert()).await;
        stanch.approval(&stanch.fire(alert()).await).await;
        assert_eq!(runs(&stanch), 0);
    }
}

#[tokio::test]
async fn someone_limited_to_one_host_sees_only_its_part_of_a_storm() {
    let mut stanch = fleet();
    stanch.config["people"]["dana"] = json!({"role": "viewer", "hosts": [host(19)]});
    stanch.start().await;
    stanch.send(firing((0..20).map(|number| on(number, "Broken")))).await;
    assert_eq!(held(&stanch).await, 15);
    let (_, mut storms) = stanch.get_as(&stanch.token("dana"), "/api/storms").await;
    let storm = storms["items"][0].take();
    assert_eq!((&storm["causes"][0]["alertname"], &storm["worked_on"]), (&json!("Broken"), &json!([])));
    assert_eq!(storm.to_string().matches("web-").count(), 1, "{storm}");
}
