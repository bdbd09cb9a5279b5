//! A silenced or inhibited alert gets no change.

use serde_json::{Value, json};

use crate::{
    fixture::{alert, assert_says, broken, broken_with, card_saying, runs},
    support::{
        daemon::{ALICE, Stanch, VIEWER},
        monitoring::Alertmanager,
        slack::FakeSlack,
        wait::{free_port, until},
    },
};

async fn asking(mut stanch: Stanch) -> (Stanch, Alertmanager) {
    let alertmanager = Alertmanager::start_discarding().await;
    stanch.config["alertmanager"] = json!({"url": alertmanager.url()});
    stanch.start().await;
    (stanch, alertmanager)
}

async fn silence(alertmanager: &Alertmanager) -> Value {
    let matchers = json!([{"name": "alertname", "value": "Bro.*", "isRegex": true}, {"name": "env", "value": "prod", "isRegex": false, "isEqual": false}]);
    let silence = json!({"matchers": matchers, "startsAt": "2020-01-01T00:00:00Z", "endsAt": "2099-01-01T00:00:00Z", "createdBy": "carol", "comment": "planned"});
    alertmanager.post("silences", silence).await["silenceID"].take()
}

fn with_severity(severity: &str) -> Value {
    json!({"alertname": "Broken", "instance": "localhost:9100", "severity": severity})
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_silenced_alert_opens_no_session_until_the_silence_is_over() {
    let (stanch, alertmanager) = asking(broken()).await;
    let id = silence(&alertmanager).await;
    stanch.push(json!([{"labels": alert()}])).await;
    assert_says(
        stanch.alerts().await[0]["reason"].as_str().unwrap(),
        &["carol silenced the alert in Alertmanager until 2099"],
    );
    assert_says(&stanch.cli(&["check", "--live"]).await.stdout, &["with 1 silence in force"]);

    alertmanager.expire(id.as_str().unwrap()).await;
    stanch.approval(&stanch.fire(alert()).await).await;
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_silence_made_while_the_approval_waited_calls_the_change_off() {
    let (stanch, alertmanager) = asking(broken()).await;
    let id = stanch.fire(alert()).await;
    stanch.approval(&id).await;
    silence(&alertmanager).await;
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, "cancelled").await, &["Called off: carol silenced the alert"]);
    assert_eq!(runs(&stanch), 0);
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn an_inhibited_alert_gets_no_change_but_the_one_that_inhibits_it_does() {
    for (tells_stanch, outcome) in [(false, "cancelled"), (true, "fixed")] {
        let (stanch, alertmanager) = asking(broken()).await;
        let id = stanch.fire(with_severity("warning")).await;
        stanch.approval(&id).await;
        alertmanager
            .post("alerts", json!([{"labels": with_severity("critical")}, {"labels": with_severity("warning")}]))
            .await;
        until("the inhibition", async || {
            alertmanager.get("alerts").await.to_string().contains("suppressed").then_some(())
        })
        .await;
        if tells_stanch {
            stanch.fire(with_severity("critical")).await;
            stanch.probed(&id, 2).await;
        }
        stanch.approve(&id).await;
        assert_eq!(stanch.ends(&id, outcome).await.contains("inhibits"), !tells_stanch);
        assert_eq!(runs(&stanch), usize::from(tells_stanch));
    }
}

#[tokio::test]
async fn auto_asks_a_person_when_alertmanager_cannot_be_asked() {
    let mut stanch = broken_with(json!({}), json!({"autonomy": "auto"}));
    stanch.config["alertmanager"] = json!({"url": format!("http://127.0.0.1:{}", free_port())});
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    stanch.approval(&id).await;
    assert_eq!(runs(&stanch), 0);
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, "fixed").await, &["Approval needed, since Alertmanager could not be asked"]);
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn the_button_silences_in_alertmanager_in_that_persons_name() {
    let (slack, mut stanch) = (FakeSlack::start().await, broken());
    stanch.use_slack(&slack);
    let (stanch, alertmanager) = asking(stanch).await;
    let labels = |part: &str| json!({"alertname": "Broken", "instance": "localhost", "part": part, "dsn": "postgres://shop:hunter2@db/x"});
    alertmanager.post("alerts", json!([{"labels": labels("a\"b.*")}, {"labels": labels("other")}])).await;
    stanch.send(json!([{"labels": labels("a\"b.*")}])).await;
    let card = card_saying(&slack, "waiting for approval").await;
    for user in [VIEWER, ALICE, ALICE] {
        slack.click(user, &card, "Silence 2h").await;
    }
    assert!(card_saying(&slack, "silenced").await.button("Silence 2h").is_none());
    let silences = alertmanager.get("silences").await;
    assert_eq!(silences.as_array().unwrap().iter().map(|silence| &silence["createdBy"]).collect::<Vec<_>>(), ["alice"]);
    let suppressed = alertmanager.get("alerts?active=false").await;
    assert_eq!(
        suppressed.as_array().unwrap().iter().map(|alert| &alert["labels"]["part"]).collect::<Vec<_>>(),
        ["a\"b.*"]
    );
    assert_eq!((runs(&stanch), &stanch.get("/api/audit?action=silenced&by=alice").await["total"]), (0, &json!(1)));
}

#[tokio::test]
async fn with_no_alertmanager_stanch_keeps_the_silence_until_it_ends_or_is_lifted() {
    let mut stanch = broken();
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    stanch.approval(&id).await;
    assert_says(&stanch.cli(&["silence", &id]).await.stdout, &["are silenced by alice until"]);
    assert_says(&stanch.ends(&id, "cancelled").await, &["alice silenced the alert. Nothing was run."]);
    stanch.kill_9().await;
    stanch.start().await;
    stanch.resolve(alert()).await;
    stanch.send(json!([{"labels": alert()}])).await;
    assert_says(stanch.alerts().await[0]["reason"].as_str().unwrap(), &["alice silenced the alert until"]);

    assert_eq!(stanch.cli(&["silence", &id, "--lift"]).await.status, 0);
    let asks = async |change: usize| {
        until("its next approval", async || {
            (stanch.session(&id).await["approval"] == format!("{id}-{change}")).then_some(())
        })
        .await
    };
    asks(2).await;
    stanch.cli(&["silence", &id, "--for", "2s"]).await;
    asks(3).await;
    assert_eq!(runs(&stanch), 0);
}

#[tokio::test]
async fn a_flapping_alert_can_be_silenced_between_firings_and_while_alertmanager_is_down() {
    let mut stanch = broken();
    stanch.config["alertmanager"] = json!({"url": format!("http://127.0.0.1:{}", free_port())});
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    stanch.resolve(alert()).await;
    stanch.ends(&id, "resolved").await;
    assert_says(&stanch.cli(&["silence", &id]).await.stdout, &["in stanch alone: Alertmanager still pages"]);
    stanch.send(json!([{"labels": alert()}])).await;
    assert_says(stanch.alerts().await[0]["reason"].as_str().unwrap(), &["alice silenced"]);
}

#[tokio::test]
async fn work_that_a_silence_cut_short_goes_on_when_it_is_lifted() {
    let mut stanch = broken();
    stanch.config["hosts"][0]["match"] = json!(["localhost", "other.test"]);
    stanch.config["limits"] = json!({"sessions_per_minute": 1});
    stanch.start().await;
    stanch.approval(&stanch.fire(json!({"alertname": "Broken", "instance": "other.test"})).await).await;
    let id = stanch.fire(alert()).await;
    stanch.cli(&["silence", &id]).await;
    stanch.ends(&id, "cancelled").await;
    stanch.cli(&["silence", &id, "--lift"]).await;
    until("it to be queued again", async || (stanch.session(&id).await["state"] == "queued").then_some(())).await;
}
