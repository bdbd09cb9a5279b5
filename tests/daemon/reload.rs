//! SIGHUP.

use serde_json::json;

use crate::{
    fixture::{alert, assert_says, broken, card_saying, runs, started},
    support::{daemon::WEBHOOK_TOKEN, slack::FakeSlack},
};

#[tokio::test]
async fn new_alerts_get_the_new_playbook_and_an_open_session_keeps_its_own() {
    let stanch = started(broken()).await;
    let id = stanch.fire(alert()).await;
    stanch.approval(&id).await;
    stanch.write(
        "playbooks/mend.yaml",
        "{name: mend, target: host, findings: [{when: 'true', say: The new playbook speaks.}]}",
    );
    assert_says(&stanch.reload().await, &["reloaded"]);
    stanch.approve(&id).await;
    stanch.ends(&id, "fixed").await;
    assert_eq!(runs(&stanch), 1);

    let next = stanch.fire(json!({"alertname": "Broken", "instance": "localhost", "part": "next"})).await;
    assert_says(&stanch.ends(&next, "diagnosed").await, &["The new playbook speaks."]);
    assert_eq!(stanch.get("/api/audit?action=loaded").await["total"], 2);
}

#[tokio::test]
async fn a_bad_file_leaves_the_last_good_set_in_force_and_says_so() {
    let mut stanch = started(broken()).await;
    let (good, listen) = (stanch.read("rules/mend.yaml"), stanch.config["listen"].clone());
    stanch.config["webhook"]["token"] = json!("the-next-token-of-all");
    stanch.write("rules/mend.yaml", "rules:\n  - {name: mend, match: [], playbok: mend}\n");
    assert_says(&stanch.reload().await, &["stays in force", "mend.yaml:2: unknown key `playbok`"]);
    assert_eq!(stanch.metric("stanch_config_last_reload_successful").await, 0.0);
    stanch.approval(&stanch.fire(alert()).await).await;

    stanch.write("rules/mend.yaml", &good);
    stanch.config["listen"] = json!("127.0.0.1:1");
    assert_says(&stanch.reload().await, &["a new `listen` needs a restart"]);
    stanch.config["listen"] = listen;
    stanch.reload().await;
    assert_eq!(stanch.metric("stanch_config_last_reload_successful").await, 1.0);
    for (token, status) in [(WEBHOOK_TOKEN, 401), ("the-next-token-of-all", 200)] {
        assert_eq!(stanch.post_as(token, "/api/v2/alerts", "[]").await.0, status);
    }
}

#[tokio::test]
async fn a_host_or_a_person_that_is_taken_out_is_out_at_once() {
    let mut stanch = started(broken()).await;
    let id = stanch.fire(alert()).await;
    let approval = stanch.approval(&id).await;
    (stanch.config["hosts"], stanch.config["people"]["bob"]) = (json!([]), json!(null));
    stanch.reload().await;
    assert_eq!(stanch.decide("bob", &approval, "approve", json!({})).await.0, 401);
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, "cancelled").await, &["not under `hosts`"]);
    assert_eq!(runs(&stanch), 0);
}

#[tokio::test]
async fn a_channel_can_be_added() {
    let (slack, mut stanch) = (FakeSlack::start().await, started(broken()).await);
    stanch.use_slack(&slack);
    stanch.reload().await;
    let id = stanch.fire(alert()).await;
    slack.click(crate::support::daemon::ALICE, &card_saying(&slack, "waiting for approval").await, "Approve").await;
    stanch.ends(&id, "fixed").await;
}
