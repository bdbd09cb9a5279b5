//! Pausing, taking over, the checks before a change, the limits on `auto`, and the audit.

use serde_json::{Value, json};

use crate::{
    fixture::{FIX, alert, assert_says, begun, broken, broken_with, card_saying, gated, runs, started, thread_saying},
    model::change,
    slack::in_slack,
    support::{
        daemon::{BOB, Stanch},
        model::{Reply, ScriptedModel},
        wait::until,
    },
};

async fn held(stanch: &Stanch, id: &str) {
    until("the change to be held", async || (stanch.session(id).await["card"]["status"] == "held").then_some(())).await;
}

#[tokio::test]
async fn a_pause_holds_changes_across_a_restart_and_leaves_diagnosis_running() {
    for scope in [&[][..], &["--target", "localhost"], &["--rule", "mend"]] {
        let mut stanch = started(broken()).await;
        assert_says(
            &stanch.cli(&[&["pause", "--reason", "migration"], scope].concat()).await.stdout,
            &["alice paused changes"],
        );
        stanch.kill_9().await;
        stanch.start().await;
        let id = stanch.fire(alert()).await;
        assert_says(
            &stanch.cli(&["approve", &stanch.approval(&id).await]).await.stdout,
            &["held for now", "migration"],
        );
        held(&stanch, &id).await;
        assert_says(&stanch.cli(&["sessions"]).await.stdout, &["Paused:", "stanch resume"]);
        assert_eq!(runs(&stanch), 0);
        assert_eq!(stanch.cli(&[&["resume"], scope].concat()).await.status, 0);
        stanch.ends(&id, "fixed").await;
    }
}

#[tokio::test]
async fn a_pause_covers_only_its_scope_and_its_time() {
    let stanch = started(broken_with(json!({}), json!({"autonomy": "auto"}))).await;
    stanch.cli(&["pause", "--rule", "built-in-host"]).await;
    stanch.cli(&["pause", "--for", "3s"]).await;
    assert_says(
        &stanch.ends(&stanch.fire(alert()).await, "fixed").await,
        &["The change is held: alice paused changes everywhere until"],
    );
}

#[tokio::test]
async fn a_pause_needs_a_real_scope_and_the_right_role() {
    let mut stanch = broken();
    stanch.config["people"]["otto"] = json!({"role": "operator"});
    stanch.start().await;
    for (arguments, words) in [
        (&["pause", "--rule", "mnd"][..], "did you mean `mend`"),
        (&["pause", "--target", "web-9"], "Nothing was paused"),
        (&["pause", "--as", "vera"], "may not pause"),
        (&["pause", "--for", "0s"], "above zero"),
        (&["resume"], "Changes are not paused everywhere"),
    ] {
        assert_says(&stanch.cli(arguments).await.stderr, &[words]);
    }
    assert_eq!(stanch.cli(&["pause", "--as", "otto"]).await.status, 0);
    assert_says(&stanch.cli(&["resume", "--as", "otto"]).await.stderr, &["may not resume"]);
    stanch.cli(&["pause", "--as", "otto", "--for", "1s"]).await;
    assert_eq!(stanch.get("/api/pauses").await["items"][0]["until"], Value::Null);
}

#[tokio::test]
async fn taking_over_pauses_the_target_and_stops_even_an_undo() {
    let (stanch, slack) = in_slack(broken_with(json!({"run": gated("true"), "undo": FIX}), json!({}))).await;
    let id = stanch.fire(alert()).await;
    stanch.approve(&id).await;
    begun(&stanch).await;
    slack.click(BOB, &card_saying(&slack, "making the change").await, "Take over").await;
    thread_saying(&slack, "bob has taken over").await;
    stanch.write("work/go", "");
    assert_says(&stanch.ends(&id, "failed").await, &["the undo did not run: bob paused changes on host/localhost"]);
    assert_eq!((runs(&stanch), &stanch.get("/api/pauses").await["items"][0]["scope"]), (0, &json!("host/localhost")));
}

#[tokio::test]
async fn a_remedy_runs_only_if_fresh_probes_give_the_same_finding_and_command() {
    for (state_by_then, words) in
        [("mended by hand", "no longer give the finding"), ("broken-b", "a different command")]
    {
        let stanch =
            started(broken_with(json!({"run": "echo {{ probes.state.stdout | trim }} >> $WORK/runs"}), json!({})))
                .await;
        let id = stanch.fire(alert()).await;
        stanch.approval(&id).await;
        stanch.write("work/state", state_by_then);
        stanch.approve(&id).await;
        assert_says(&stanch.ends(&id, "cancelled").await, &[words]);
        assert_eq!(runs(&stanch), 0);
    }
}

#[tokio::test]
async fn a_change_needs_todays_policy_and_todays_approvers() {
    for (key, value, words) in [
        ("policy", json!("policy.yaml"), "nobody may approve the command: no echoes"),
        ("defaults", json!({"approvers": ["alice"]}), "bob may no longer approve"),
        ("defaults", json!({"quorum": 2}), "now needs more approvals"),
        ("defaults", json!({"autonomy": "observe"}), "no longer makes changes"),
        ("people", json!({"alice": {"role": "admin"}, "bob": {"role": "viewer"}}), "bob may no longer approve"),
    ] {
        let mut stanch = started(broken()).await;
        let id = stanch.fire(alert()).await;
        stanch.cli(&["pause"]).await;
        stanch.decide("bob", &stanch.approval(&id).await, "approve", json!({})).await;
        stanch.kill_9().await;
        stanch.config[key] = value;
        stanch.write(
            "policy.yaml",
            "programs: [{name: echo, forbids: [{usage: ran, because: no echoes}], deny: [echo ran]}]",
        );
        stanch.write("playbooks/mend.yaml", "{name: mend, target: host}");
        stanch.start().await;
        stanch.cli(&["resume"]).await;
        assert_says(&stanch.ends(&id, "cancelled").await, &[words]);
        assert_eq!(runs(&stanch), 0);
    }
}

#[tokio::test]
async fn a_held_unasked_change_can_be_rejected_in_chat_and_then_never_runs_unasked() {
    let mut stanch = broken_with(json!({}), json!({"autonomy": "auto"}));
    let remedy = || Reply::call("run_remedy", json!({"name": "mend", "reason": "It is broken."}));
    let model = ScriptedModel::turns(vec![remedy(), change(&stanch.expand("touch $WORK/x"), "true"), remedy()]).await;
    stanch.use_model(&model);
    let (stanch, slack) = in_slack(stanch).await;
    assert_says(&stanch.cli(&["pause", "--target", "localhost"]).await.stdout, &["Check the name"]);
    let id = stanch.fire(alert()).await;
    assert!(card_saying(&slack, "·  held").await.button("Reject").is_some());
    slack.reply(BOB, &thread_saying(&slack, "is held").await.thread_ts.unwrap(), "reject never run that").await;
    stanch.cli(&["resume", "--target", "localhost"]).await;
    stanch.approve(&id).await;
    until("the remedy to ask", async || (stanch.approval(&id).await == format!("{id}-3")).then_some(())).await;
    assert_eq!(runs(&stanch), 0);
}

#[tokio::test]
async fn an_alert_that_comes_back_during_the_hold_is_not_fixed_by_it() {
    let stanch = started(broken_with(
        json!({"run": "echo ran >> $WORK/runs", "verify": "test -e $WORK/go", "settle": "5m"}),
        json!({}),
    ))
    .await;
    let id = stanch.fire(alert()).await;
    stanch.approve(&id).await;
    stanch.wait_for(&id, "verifying").await;
    stanch.resolve(alert()).await;
    stanch.fire(alert()).await;
    stanch.probed(&id, 2).await;
    stanch.write("work/go", "");
    assert_eq!(stanch.approval(&id).await, format!("{id}-2"));
}

async fn on_auto(remedy: Value) -> Stanch {
    let mut stanch = broken_with(remedy, json!({"autonomy": "auto"}));
    stanch.config["hosts"] = json!([{"match": ["127.0.0.0/8"], "local": true}]);
    started(stanch).await
}

fn numbered(host: u8, number: u8) -> Value {
    json!({"alertname": "Broken", "instance": format!("127.0.0.{host}"), "number": number.to_string()})
}

async fn break_and_fire(stanch: &Stanch, labels: Value) -> String {
    stanch.write("work/state", "broken\n");
    stanch.fire(labels).await
}

async fn asks_because(stanch: &Stanch, labels: Value, reason: &str) {
    let (before, id) = (runs(stanch), break_and_fire(stanch, labels).await);
    stanch.approval(&id).await;
    assert_says(&stanch.cli(&["show", &id]).await.stdout, &["Approval needed, since", reason]);
    assert_eq!(runs(stanch), before);
    stanch.approve(&id).await;
    stanch.wait_for(&id, "done").await;
    assert_eq!(runs(stanch), before + 1);
}

#[tokio::test]
async fn auto_asks_at_the_third_run_on_a_target_and_the_fourth_target() {
    let mut stanch = on_auto(json!({})).await;
    for (host, number) in [(1, 1), (1, 2), (2, 1), (3, 1)] {
        stanch.ends(&break_and_fire(&stanch, numbered(host, number)).await, "fixed").await;
    }
    stanch.kill_9().await;
    stanch.start().await;
    asks_because(&stanch, numbered(1, 3), "2 unasked changes within the hour").await;
    asks_because(&stanch, numbered(4, 1), "3 other targets").await;
}

#[tokio::test]
async fn auto_asks_after_one_failure_or_a_prompt_relapse() {
    let stanch = on_auto(json!({"run": "echo ran >> $WORK/runs"})).await;
    stanch.ends(&break_and_fire(&stanch, numbered(1, 1)).await, "not_fixed").await;
    asks_because(&stanch, numbered(2, 1), "did not end as fixed").await;

    let stanch = on_auto(json!({})).await;
    stanch.ends(&break_and_fire(&stanch, numbered(1, 1)).await, "fixed").await;
    stanch.resolve(numbered(1, 1)).await;
    asks_because(&stanch, numbered(1, 1), "came back soon").await;
    asks_because(&stanch, numbered(1, 2), "came back soon").await;
}

#[tokio::test]
async fn the_audit_tells_the_whole_story_in_the_store_and_in_the_log() {
    let mut stanch = broken();
    stanch.write_config();
    let token = stanch.cli(&["token", "bob"]).await.stdout;
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    stanch.decide("vera", &stanch.approval(&id).await, "approve", json!({})).await;
    stanch.cli(&["pause"]).await;
    stanch.cli(&["resume", "--as", "bob"]).await;
    stanch.approve(&id).await;
    stanch.ends(&id, "fixed").await;

    let lines = stanch.cli(&["audit", "--json"]).await.stdout;
    let records: Vec<Value> = lines.lines().rev().map(|line| serde_json::from_str(line).unwrap()).collect();
    let story: Vec<_> = records
        .iter()
        .map(|record| format!("{} {}", record["by"].as_str().unwrap(), record["action"].as_str().unwrap()))
        .collect();
    let expected = "bob token, stanch loaded, playbook proposed, vera refused, alice paused, bob resumed, alice approved, stanch started, stanch ran, stanch ended";
    assert_eq!(story.join(", "), expected);
    let ended = &records[9];
    assert_eq!(
        (&ended["command"], &ended["target"], &ended["outcome"]),
        (&json!(stanch.expand(FIX)), &json!("host/localhost"), &json!("fixed"))
    );
    lines.lines().for_each(|line| assert_says(&stanch.read("log"), &[line]));
    assert!(!lines.contains(token.trim()));

    for (filter, count) in [
        (["--by", "alice"], 2),
        (["--session", &id], 6),
        (["--action", "paused"], 1),
        (["--target", "localhost"], 6),
        (["--since", "1h"], 10),
        (["--limit", "3"], 3),
    ] {
        assert_eq!(
            stanch.cli(&[&["audit", "--json"][..], &filter].concat()).await.stdout.lines().count(),
            count,
            "{filter:?}"
        );
    }
    assert_says(&stanch.cli(&["audit", "--since", "2999-01-01T00:00:00Z"]).await.stdout, &["No record matches"]);
}
