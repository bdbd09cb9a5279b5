//! From a proposal to an outcome, with no model.

use rustix::process::Signal;
use serde_json::json;
use stanch::session::{Phase, Record, Session};

use crate::{
    fixture::{FIX, alert, assert_says, begun, broken, broken_with, gated, runs, started},
    support::{daemon::Stanch, wait::until},
};

#[tokio::test]
async fn nothing_runs_before_a_yes_and_the_check_decides() {
    let stanch = started(broken()).await;
    let id = stanch.fire(alert()).await;
    let approval = stanch.approval(&id).await;
    let pending = stanch.get("/api/approvals").await;
    assert_eq!(
        (&pending["items"][0]["id"], &pending["items"][0]["command"]),
        (&json!(approval), &json!(stanch.expand(FIX)))
    );
    assert_eq!(stanch.decide("vera", &approval, "approve", json!({})).await.0, 403);
    assert_eq!(runs(&stanch), 0);

    let answers = futures_util::future::join_all(
        ["alice", "bob"].repeat(8).into_iter().map(|name| stanch.decide(name, &approval, "approve", json!({}))),
    )
    .await;
    assert_eq!(answers.iter().filter(|(status, _)| *status == 200).count(), 1);
    stanch.ends(&id, "fixed").await;
    assert_eq!((runs(&stanch), &stanch.get("/api/approvals").await["total"]), (1, &json!(0)));
    assert_says(&stanch.read("log"), &[&format!("finished: fixed session={id}")]);
}

#[tokio::test]
async fn only_the_rules_approvers_decide() {
    let stanch = started(broken_with(json!({}), json!({"approvers": ["bob"]}))).await;
    let id = stanch.fire(alert()).await;
    let approval = stanch.approval(&id).await;
    assert_eq!(stanch.decide("alice", &approval, "approve", json!({})).await.0, 403);
    assert_eq!(stanch.decide("alice", &approval, "reject", json!({})).await.0, 403);
    assert_eq!(stanch.decide("bob", &approval, "reject", json!({"reason": "not tonight"})).await.0, 200);
    assert_says(&stanch.ends(&id, "rejected").await, &["Rejected by bob: not tonight"]);
    assert_eq!((stanch.decide("bob", &approval, "approve", json!({})).await.0, runs(&stanch)), (409, 0));
}

#[tokio::test]
async fn a_quorum_is_of_distinct_people_and_outlives_a_restart() {
    let mut stanch = started(broken_with(json!({}), json!({"quorum": 2}))).await;
    let id = stanch.fire(alert()).await;
    let approval = stanch.approval(&id).await;
    assert_eq!(stanch.decide("alice", &approval, "approve", json!({})).await.1["needs"], 1);
    stanch.kill_9().await;
    stanch.start().await;
    assert_eq!((stanch.decide("alice", &approval, "approve", json!({})).await.0, runs(&stanch)), (409, 0));
    stanch.decide("bob", &approval, "approve", json!({})).await;
    assert_says(&stanch.ends(&id, "fixed").await, &["by alice, bob"]);
}

#[tokio::test]
async fn an_approval_expires_and_one_for_a_resolved_alert_is_withdrawn() {
    let expiring = started(broken_with(json!({}), json!({"expiry": "1s"}))).await;
    expiring.ends(&expiring.fire(alert()).await, "expired").await;

    let stanch = started(broken()).await;
    let id = stanch.fire(alert()).await;
    let approval = stanch.approval(&id).await;
    stanch.resolve(alert()).await;
    stanch.ends(&id, "resolved").await;
    assert_eq!(
        (stanch.decide("alice", &approval, "approve", json!({})).await.0, runs(&stanch), runs(&expiring)),
        (409, 0, 0)
    );
}

#[tokio::test]
async fn the_outcome_is_what_was_measured() {
    let no_help = "echo ran >> $WORK/runs";
    for (remedy, outcome, words) in [
        (json!({"run": no_help}), "not_fixed", "still fails after 1s"),
        (json!({"run": no_help, "undo": "echo undone > $WORK/state"}), "undone", "Undone: the check still fails"),
        (json!({"run": no_help, "undo": "exit 9"}), "failed", "was not undone"),
        (json!({"run": format!("{no_help}; exit 2"), "verify": "true"}), "failed", "exit 2"),
        (json!({"verify": null}), "unverified", "it has no check"),
        (json!({"run": format!("{no_help}; exit 4"), "verify": null}), "failed", "exit 4"),
    ] {
        let stanch = started(broken_with(remedy, json!({}))).await;
        let id = stanch.fire(alert()).await;
        stanch.approve(&id).await;
        assert_says(&stanch.ends(&id, outcome).await, &[words]);
        assert_eq!((runs(&stanch), stanch.read("work/state") == "undone\n"), (1, outcome == "undone"));
    }
}

#[tokio::test]
async fn a_relapse_within_the_hold_is_no_fix() {
    let stanch = started(broken_with(json!({}), json!({"hold": "5m"}))).await;
    let id = stanch.fire(alert()).await;
    stanch.approve(&id).await;
    until("the check to pass", async || {
        stanch.cli(&["show", &id]).await.stdout.contains("The check passes").then_some(())
    })
    .await;
    // Resolving does not cut a check short.
    stanch.resolve(alert()).await;
    stanch.write("work/state", "down again");
    assert_says(&stanch.ends(&id, "not_fixed").await, &["passed, then failed again"]);
}

#[tokio::test]
async fn observe_only_says_and_auto_needs_no_yes() {
    for (autonomy, outcome, words, ran) in
        [("observe", "diagnosed", "Would run", 0), ("auto", "fixed", "Running unasked", 1)]
    {
        let stanch = started(broken_with(json!({}), json!({"autonomy": autonomy}))).await;
        assert_says(&stanch.ends(&stanch.fire(alert()).await, outcome).await, &[words]);
        assert_eq!(runs(&stanch), ran);
    }
}

#[tokio::test]
async fn sigterm_lets_a_running_change_finish() {
    let mut stanch = started(broken_with(json!({"run": gated(FIX)}), json!({}))).await;
    let id = stanch.fire(alert()).await;
    stanch.approve(&id).await;
    begun(&stanch).await;
    stanch.signal(Signal::TERM);
    until("the daemon to wait", async || stanch.read("log").contains("waiting for a running change").then_some(()))
        .await;
    stanch.write("work/go", "");
    assert!(stanch.exited().await.success());
    stanch.start().await;
    stanch.ends(&id, "fixed").await;
    assert_eq!(runs(&stanch), 1);
}

#[tokio::test]
async fn after_a_crash_or_a_timeout_a_change_is_neither_repeated_nor_undone() {
    for crash in [true, false] {
        let run = format!("echo ran >> $WORK/runs; {}", gated("true"));
        let mut stanch = broken_with(json!({"run": run, "undo": "touch $WORK/undone"}), json!({}));
        stanch.config["limits"] = json!({"change_timeout": if crash { "5m" } else { "1s" }});
        stanch.start().await;
        let id = stanch.fire(alert()).await;
        stanch.approve(&id).await;
        begun(&stanch).await;
        if crash {
            stanch.kill_9().await;
            stanch.start().await;
        }
        assert_says(&stanch.ends(&id, "unverified").await, &["result is unknown"]);
        assert_eq!((runs(&stanch), stanch.path("work/undone").exists()), (1, false));
    }
}

#[tokio::test]
async fn two_sessions_on_one_target_change_it_in_turn() {
    let stanch = broken_with(json!({"run": gated("echo ran >> $WORK/runs"), "verify": null}), json!({}));
    stanch
        .write("rules/a.yaml", "rules: [{name: other, match: [alertname=Other], playbook: mend, approvers: [alice]}]");
    let stanch = started(stanch).await;
    let (first, second) =
        (stanch.fire(alert()).await, stanch.fire(json!({"alertname": "Other", "instance": "localhost"})).await);
    stanch.approve(&first).await;
    begun(&stanch).await;
    stanch.approve(&second).await;
    until("the second to be held", async || (stanch.session(&second).await["card"]["status"] == "held").then_some(()))
        .await;
    stanch.write("work/go", "");
    stanch.ends(&second, "unverified").await;
    assert_eq!(runs(&stanch), 2);
}

#[tokio::test]
async fn a_host_taken_out_of_the_inventory_is_not_changed() {
    let mut stanch = started(broken()).await;
    let id = stanch.fire(alert()).await;
    stanch.approval(&id).await;
    stanch.kill_9().await;
    stanch.config["hosts"] = json!([]);
    stanch.start().await;
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, "cancelled").await, &["not under `hosts`"]);
    assert_eq!(runs(&stanch), 0);
}

#[tokio::test]
async fn the_hold_starts_over_after_a_restart_and_a_hangup_stops_nothing() {
    let mut stanch = started(broken_with(json!({}), json!({"hold": "5m"}))).await;
    let id = stanch.fire(alert()).await;
    stanch.signal(Signal::HUP);
    stanch.approve(&id).await;
    let hold_began = async |stanch: &Stanch| {
        let events: Vec<Record> = serde_json::from_value(stanch.session(&id).await["events"].take()).unwrap();
        let session = Session::fold(&id.parse().unwrap(), &events)?;
        if let Phase::Verifying(verification) = &session.active_change()?.phase {
            verification.passing_since
        } else {
            None
        }
    };
    let first = until("the check to pass", async || hold_began(&stanch).await).await;
    stanch.kill_9().await;
    stanch.start().await;
    until("the hold to start over", async || hold_began(&stanch).await.filter(|began| *began > first)).await;
}

#[tokio::test]
async fn a_change_that_ignores_its_deadline_is_killed() {
    let mut stanch =
        broken_with(json!({"run": format!("trap '' TERM; echo $$ > $WORK/pid; {}", gated("true"))}), json!({}));
    stanch.config["limits"] = json!({"change_timeout": "1s"});
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    stanch.approve(&id).await;
    stanch.ends(&id, "unverified").await;
    let command_line = format!("/proc/{}/cmdline", stanch.read("work/pid").trim());
    until("the change to be gone", async || std::fs::read(&command_line).unwrap_or_default().is_empty().then_some(()))
        .await;
}
