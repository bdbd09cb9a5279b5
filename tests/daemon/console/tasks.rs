//! Tasks, through the REST API.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use super::{ask, mending, task};
use crate::{
    fixture::{CHECK, FIX, alert, assert_says, begun, broken, broken_with, card_saying, gated, runs},
    model::{change, report},
    slack::in_slack,
    support::{
        daemon::{BOB, Stanch},
        model::{Reply, ScriptedModel},
        wait::until,
    },
};

async fn post(stanch: &Stanch, id: &str, verb: &str, query: &str) {
    let body = if query.is_empty() { json!({}) } else { json!({"query": query}) };
    let (status, said) =
        stanch.post_as(&stanch.token("alice"), &format!("/api/sessions/{id}/{verb}"), body.to_string()).await;
    assert_eq!(status, 200, "{said}");
}

async fn reject(stanch: &Stanch, id: &str) {
    assert_eq!(stanch.decide("alice", &stanch.approval(id).await, "reject", json!({})).await.0, 200);
}

#[tokio::test]
async fn a_tasks_change_needs_the_same_quorum_and_survives_a_restart() {
    let (mut stanch, _model) = mending().await;
    stanch.config["defaults"]["quorum"] = json!(2);
    stanch.start().await;
    let id = task(&stanch, "alice").await;
    stanch.approve(&id).await;
    stanch.kill_9().await;
    stanch.start().await;
    let approval = stanch.approval(&id).await;
    stanch.decide("alice", &approval, "approve", json!({})).await;
    assert_eq!((stanch.session(&id).await["state"].as_str(), runs(&stanch)), (Some("waiting"), 0));
    stanch.decide("bob", &approval, "approve", json!({})).await;
    assert_says(&stanch.ends(&id, "fixed").await, &["First answer."]);
    assert_eq!(runs(&stanch), 1);
}

#[tokio::test]
async fn cancelling_withdraws_the_approval_and_a_follow_up_goes_on() {
    let (mut stanch, model) = mending().await;
    stanch.start().await;
    let id = task(&stanch, "otto").await;
    let (approval, path) = (stanch.approval(&id).await, format!("/api/sessions/{id}"));
    assert_eq!(ask(&stanch, "alice", Method::DELETE, &path).await.0, 409);
    assert_eq!(ask(&stanch, "otto", Method::POST, &format!("{path}/cancel")).await.0, 200);
    assert_eq!(stanch.decide("alice", &approval, "approve", json!({})).await.0, 409);
    stanch.ends(&id, "cancelled").await;
    stanch.post_as(&stanch.token("otto"), &format!("{path}/continue"), r#"{"query": "What was wrong?"}"#).await;
    assert_says(&stanch.ends(&id, "diagnosed").await, &["First answer."]);
    assert_says(&model.requests()[2].all_text(), &["Mend it.", "What was wrong?"]);
    assert_eq!((runs(&stanch), model.refusals()), (0, vec![]));
}

#[tokio::test]
async fn deleting_removes_the_conversation_and_leaves_the_audit() {
    let (mut stanch, _model) = mending().await;
    stanch.start().await;
    let id = task(&stanch, "otto").await;
    stanch.approve(&id).await;
    stanch.ends(&id, "fixed").await;
    let path = format!("/api/sessions/{id}");
    assert_says(
        &ask(&stanch, "vera", Method::GET, &format!("{path}/markdown")).await.1,
        &["First answer", "echo ran", "alice"],
    );
    assert_eq!(stanch.get("/api/now").await["fixed"][0]["id"], id);
    assert_eq!(ask(&stanch, "alice", Method::DELETE, &path).await.0, 200);
    stanch.kill_9().await;
    stanch.start().await;
    assert_eq!(ask(&stanch, "alice", Method::GET, &path).await.0, 404);
    assert_eq!(
        (&stanch.get("/api/sessions").await["total"], &stanch.get("/api/now").await["fixed"]),
        (&json!(0), &json!([]))
    );
    let audit = stanch.get("/api/audit").await.to_string();
    assert_says(&audit, &["echo ran", "approved", "deleted"]);
    assert!(!audit.contains("First answer") && !audit.contains("Mend it."), "{audit}");
}

#[tokio::test]
async fn a_follow_up_needs_a_tasks_quorum_and_does_not_fix_the_alert() {
    let mut stanch = broken_with(json!({}), json!({"quorum": 1}));
    let note = change(&stanch.expand("touch $WORK/note"), &stanch.expand("test -e $WORK/note"));
    let model = ScriptedModel::turns(vec![report("It is broken."), note, Reply::text("Noted.")]).await;
    stanch.use_model(&model);
    stanch.config["defaults"]["quorum"] = json!(2);
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    stanch.ends(&id, "diagnosed").await;
    post(&stanch, &id, "continue", "Leave a note.").await;
    stanch.approve(&id).await;
    assert_eq!(stanch.decide("bob", &stanch.approval(&id).await, "approve", json!({})).await.0, 200);
    stanch.ends(&id, "diagnosed").await;
    assert!(stanch.path("work/note").exists());
}

#[tokio::test]
async fn a_rejected_follow_up_leaves_the_outcome_and_may_be_asked_for_again() {
    let mut stanch = broken();
    let (fix, note) =
        (change(&stanch.expand(FIX), &stanch.expand(CHECK)), || change(&stanch.expand("touch $WORK/note"), "true"));
    let model = ScriptedModel::turns(vec![fix, report("It was broken."), note(), note()]).await;
    stanch.use_model(&model);
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    stanch.approve(&id).await;
    let fixed_at = stanch.wait_for(&id, "done").await["fixed_at"].take();
    for _ in 0..2 {
        post(&stanch, &id, "continue", "Leave a note.").await;
        reject(&stanch, &id).await;
        stanch.ends(&id, "fixed").await;
    }
    assert!(fixed_at.is_string() && stanch.session(&id).await["fixed_at"] == fixed_at);
}

#[tokio::test]
async fn the_answer_to_a_cancelled_request_is_dropped() {
    let mut stanch = broken();
    let wrong = stanch.expand("touch $WORK/wrong");
    let model = ScriptedModel::start(move |request| match request.all_text().contains("Never mind.") {
        true => Reply::text("Very well.").after(Duration::from_secs(2)),
        false => change(&wrong, "true").after(Duration::from_secs(1)),
    })
    .await;
    stanch.use_model(&model);
    stanch.start().await;
    let id = task(&stanch, "alice").await;
    until("the request", async || model.requests().pop()).await;
    post(&stanch, &id, "cancel", "").await;
    stanch.wait_for(&id, "done").await;
    post(&stanch, &id, "continue", "Never mind.").await;
    assert_says(&stanch.ends(&id, "diagnosed").await, &["Very well."]);
}

#[tokio::test]
async fn a_new_alert_does_not_join_a_cancelled_session() {
    let mut stanch = broken_with(json!({"run": gated(FIX)}), json!({}));
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    stanch.approve(&id).await;
    begun(&stanch).await;
    post(&stanch, &id, "cancel", "").await;
    assert_ne!(stanch.fire(json!({"alertname": "Broken", "instance": "localhost", "part": "other"})).await, id);
    stanch.write("work/go", "");
    stanch.ends(&id, "fixed").await;
}

#[tokio::test]
async fn under_auto_a_follow_up_asks_and_the_session_outlives_its_alert_and_silence() {
    let mut stanch = broken_with(json!({}), json!({"autonomy": "auto"}));
    let remedy = Reply::call("run_remedy", json!({"name": "mend", "reason": "You asked."}));
    let model = ScriptedModel::turns(vec![report("It is broken."), remedy]).await;
    stanch.use_model(&model);
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    stanch.ends(&id, "diagnosed").await;
    post(&stanch, &id, "continue", "Mend it.").await;
    reject(&stanch, &id).await;
    stanch.ends(&id, "rejected").await;
    let delete = async || ask(&stanch, "alice", Method::DELETE, &format!("/api/sessions/{id}")).await;
    post(&stanch, &id, "silence", "").await;
    assert_says(&delete().await.1, &["silence is in force"]);
    post(&stanch, &id, "unsilence", "").await;
    assert_says(&delete().await.1, &["still fires"]);
    stanch.resolve(alert()).await;
    stanch.routed().await;
    assert_eq!((delete().await.0, runs(&stanch)), (200, 0));
}

#[tokio::test]
async fn a_question_does_not_undo_a_cancel() {
    let (mut stanch, _model) = mending().await;
    stanch.config["limits"] = json!({"reopen_after": "0s"});
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    stanch.approval(&id).await;
    post(&stanch, &id, "cancel", "").await;
    stanch.ends(&id, "cancelled").await;
    post(&stanch, &id, "continue", "Why?").await;
    stanch.ends(&id, "cancelled").await;
    stanch.fire(alert()).await;
    stanch.routed().await;
    assert_eq!(stanch.session(&id).await["reopenings"], 0);
}

#[tokio::test]
async fn a_tasks_change_is_asked_in_chat_with_a_link_to_its_page() {
    let (mut stanch, _model) = mending().await;
    stanch.config["public_url"] = json!("https://ops.example.test/stanch");
    let (stanch, slack) = in_slack(stanch).await;
    let id = task(&stanch, "otto").await;
    let card = card_saying(&slack, "echo ran").await;
    assert_says(&format!("{card:?}"), &[&format!("https://ops.example.test/stanch/sessions/{id}")]);
    slack.click(BOB, &card, "Approve").await;
    stanch.ends(&id, "fixed").await;
    assert_eq!(slack.refusals(), Vec::<String>::new());
}

#[tokio::test]
async fn a_follow_up_cannot_run_a_stricter_rules_remedy() {
    for rule in [json!({"quorum": 2}), json!({"approvers": ["bob"]}), json!({"autonomy": "observe"})] {
        let mut stanch = broken_with(json!({}), rule);
        let remedy = Reply::call("run_remedy", json!({"name": "mend", "reason": "You asked."}));
        let model = ScriptedModel::turns(vec![report("It is broken."), remedy, Reply::text("I may not.")]).await;
        stanch.use_model(&model);
        stanch.start().await;
        let id = stanch.fire(alert()).await;
        stanch.ends(&id, "diagnosed").await;
        post(&stanch, &id, "continue", "Mend it.").await;
        assert_says(&stanch.ends(&id, "diagnosed").await, &["rule is stricter"]);
    }
}

#[tokio::test]
async fn a_follow_up_does_not_keep_an_alert_from_coming_back_after_its_silence() {
    for verbs in [["cancel", "unsilence"], ["unsilence", "cancel"]] {
        let mut stanch = broken();
        let model = ScriptedModel::start(|_| Reply::text("Slowly.").after(Duration::from_secs(600))).await;
        stanch.use_model(&model);
        stanch.config["limits"] = json!({"reopen_after": "0s"});
        stanch.start().await;
        let id = stanch.fire(alert()).await;
        until("the request", async || model.requests().pop()).await;
        post(&stanch, &id, "silence", "").await;
        stanch.ends(&id, "cancelled").await;
        post(&stanch, &id, "continue", "Why?").await;
        for verb in verbs {
            post(&stanch, &id, verb, "").await;
        }
        let reopened = async || {
            stanch.send(json!([{"labels": alert()}])).await;
            (stanch.session(&id).await["reopenings"] == 1).then_some(())
        };
        until("it to reopen", reopened).await;
    }
}

#[tokio::test]
async fn an_approval_lapses_with_a_revoked_token() {
    let mut stanch = broken_with(json!({}), json!({"quorum": 2}));
    stanch.config["people"]["otto"] = json!({"role": "approver"});
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    stanch.decide("bob", &stanch.approval(&id).await, "approve", json!({})).await;
    let bob = stanch.config["people"].as_object_mut().unwrap().remove("bob").unwrap();
    stanch.reload().await;
    stanch.config["people"]["bob"] = bob;
    stanch.reload().await;
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, "cancelled").await, &["bob may no longer approve"]);
    assert_eq!(runs(&stanch), 0);
}
