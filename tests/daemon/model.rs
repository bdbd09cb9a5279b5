//! The ReAct loop, against a scripted server that refuses what OpenAI refuses.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use serde_json::json;

use crate::{
    fixture::{CHECK, FIX, alert, assert_says, broken, broken_with, runs},
    support::{
        daemon::Stanch,
        model::{Reply, ScriptedModel},
        wait::until,
    },
};

pub fn read(command: &str) -> Reply {
    Reply::call("ssh_execute", json!({"command": command, "reason": "Look"}))
}

pub fn change(command: &str, verify: &str) -> Reply {
    Reply::call("ssh_execute", json!({"command": command, "reason": "This mends it.", "verify": verify}))
}

pub fn report(cause: &str) -> Reply {
    Reply::call("report", json!({"cause": cause}))
}

/// Starts the daemon with a model that takes these turns, and fires the alert.
pub async fn investigate(stanch: &mut Stanch, turns: Vec<Reply>) -> (ScriptedModel, String) {
    let model = ScriptedModel::turns(turns).await;
    stanch.use_model(&model);
    stanch.start().await;
    (model, stanch.fire(alert()).await)
}

#[tokio::test]
async fn the_loop_starts_from_the_playbook_and_ends_in_a_report() {
    let mut stanch = broken();
    let evidence = json!({"cause": "Someone wrote broken.", "evidence": ["seen by the model"], "next": "Ask them."});
    let (model, id) =
        investigate(&mut stanch, vec![read("echo SEEN BY THE MODEL | tr A-Z a-z"), Reply::call("report", evidence)])
            .await;
    let shown = stanch.ends(&id, "diagnosed").await;
    assert_says(&shown, &["Someone wrote broken.\n> seen by the model", "Ask them."]);
    let first = &model.requests()[0];
    assert_eq!(first.tool_names(), ["ssh_execute", "analyze_output", "run_remedy", "report"]);
    assert_says(&first.all_text(), &["Alert 1: Broken", "Mend the state file.", "state\nbroken", "Remedy mend"]);
    assert_eq!((model.requests().len(), model.refusals()), (2, vec![]));
}

#[tokio::test]
async fn the_models_change_waits_for_a_yes_and_its_result_goes_back() {
    let mut stanch = broken();
    let turns = vec![change(&stanch.expand(FIX), &stanch.expand(CHECK)), report("The file was stale.")];
    let (model, id) = investigate(&mut stanch, turns).await;
    stanch.approval(&id).await;
    assert_eq!(runs(&stanch), 0);
    stanch.kill_9().await;
    stanch.start().await;
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, "fixed").await, &["The file was stale."]);
    assert_says(&model.requests()[1].last_text(), &["The check passed"]);
    assert_eq!((runs(&stanch), model.refusals()), (1, vec![]));
}

#[tokio::test]
async fn the_models_word_is_no_proof() {
    let mut stanch = broken();
    let turns = vec![change(&stanch.expand("touch $WORK/nothing"), "true"), report("It is fixed.")];
    let (_model, id) = investigate(&mut stanch, turns).await;
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, "unverified").await, &["already passed before the change"]);
}

#[tokio::test]
async fn auto_never_covers_a_command_that_the_model_wrote() {
    let mut stanch = broken_with(json!({}), json!({"autonomy": "auto"}));
    let turns = vec![change(&stanch.expand(FIX), &stanch.expand(CHECK))];
    let (_model, id) = investigate(&mut stanch, turns).await;
    stanch.approval(&id).await;
    assert_eq!(runs(&stanch), 0);
}

#[tokio::test]
async fn bad_calls_go_back_as_errors_and_run_nothing() {
    let mut stanch = broken();
    let fix = stanch.expand(FIX);
    let (turns, errors): (Vec<_>, Vec<_>) = [
        (Reply::raw_call("ssh_execute", "{not json"), "arguments are wrong"),
        (Reply::call("reboot", json!({})), "no such tool"),
        (Reply::call("run_remedy", json!({"name": "mnd", "reason": "r"})), "did you mean `mend`"),
        (read(&format!("cat {}", stanch.path("stanch.yaml").display())), "holds credentials"),
        (change("true > /dev/full", &fix), "the check must be a read"),
        (Reply::cut_short("ssh_execute", json!({"command": "uptime", "reason": "r"})), "cut off"),
    ]
    .into_iter()
    .unzip();
    let (model, id) = investigate(&mut stanch, turns).await;
    stanch.ends(&id, "diagnosed").await;
    let requests = model.requests();
    assert_eq!(requests.len(), errors.len() + 1);
    requests[1..].iter().zip(errors).for_each(|(request, error)| assert_says(&request.last_text(), &[error]));
    assert_eq!((runs(&stanch), model.refusals()), (0, vec![]));
}

#[tokio::test]
async fn a_rejections_reason_goes_to_the_model_which_cannot_insist() {
    let mut stanch = broken();
    let remedy = || Reply::call("run_remedy", json!({"name": "mend", "reason": "It is broken."}));
    let (model, id) = investigate(&mut stanch, vec![remedy(), remedy(), report("Left as it is.")]).await;
    stanch.decide("alice", &stanch.approval(&id).await, "reject", json!({"reason": "a deploy is under way"})).await;
    stanch.ends(&id, "rejected").await;
    assert_says(&model.requests()[1].last_text(), &["a deploy is under way"]);
    assert_says(&model.requests()[2].last_text(), &["already proposed"]);
}

#[tokio::test]
async fn the_loop_stops_after_sixteen_rounds() {
    let mut stanch = broken();
    let (model, id) = investigate(&mut stanch, (0..40).map(|round| read(&format!("echo {round}"))).collect()).await;
    stanch.approval(&id).await;
    assert_eq!((model.requests().len(), model.refusals()), (16, vec![]));
    assert_says(&model.requests()[15].last_text(), &["last turn"]);
    assert_says(&stanch.cli(&["show", &id]).await.stdout, &["used all its 16 rounds"]);
}

#[tokio::test]
async fn a_failing_model_says_what_to_do_and_the_findings_stand_in() {
    for (reply, advice, attempts) in [
        (Reply::error(401, "invalid_api_key", "Incorrect API key"), "Check `model.key`", 1),
        (Reply::error(429, "insufficient_quota", "No credit"), "billing", 1),
        (Reply::error(503, "overloaded", "Try later"), "provider's status", 3),
        (Reply::text(""), "was empty", 1),
    ] {
        let mut stanch = broken();
        let (model, id) = investigate(&mut stanch, vec![reply]).await;
        stanch.approve(&id).await;
        assert_says(&stanch.ends(&id, "fixed").await, &[advice, "findings stand in"]);
        assert_eq!(model.requests().len(), attempts);
    }
}

#[tokio::test]
async fn a_passing_failure_is_retried() {
    let attempts = AtomicUsize::new(0);
    let script = move |_: &_| {
        if attempts.fetch_add(1, Ordering::Relaxed) == 0 {
            Reply::error(500, "oops", "Oops")
        } else {
            Reply::text("All is well.")
        }
    };
    let (model, mut stanch) = (ScriptedModel::start(script).await, broken());
    stanch.use_model(&model);
    stanch.start().await;
    assert_says(&stanch.ends(&stanch.fire(alert()).await, "diagnosed").await, &["All is well."]);
}

#[tokio::test]
async fn the_days_tokens_are_a_bound_across_restarts() {
    let mut stanch = broken();
    stanch.config["limits"] = json!({"tokens_per_day": 1});
    let (model, id) = investigate(&mut stanch, vec![report("Seen.")]).await;
    stanch.ends(&id, "diagnosed").await;
    stanch.kill_9().await;
    stanch.start().await;
    let id = stanch.fire(json!({"alertname": "Broken", "instance": "localhost", "again": "yes"})).await;
    assert_says(&stanch.wait_for(&id, "waiting").await["card"].to_string(), &["limits.tokens_per_day"]);
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_slow_or_rate_limited_model_delays_no_probe() {
    for (limits, delay) in [(json!({"workers": 1}), 600), (json!({"model_requests_per_minute": 1}), 0)] {
        let mut stanch = broken();
        stanch.config["limits"] = limits;
        stanch.config["hosts"] = json!([{"match": ["localhost", "127.0.0.2"], "local": true}]);
        let (model, _) = investigate(&mut stanch, vec![report("Seen.").after(Duration::from_secs(delay))]).await;
        until("the first request", async || model.requests().pop()).await;
        let second = stanch.fire(json!({"alertname": "Broken", "instance": "127.0.0.2"})).await;
        until("the finding", async || stanch.session(&second).await["card"]["cause"].as_str().map(drop)).await;
        assert_eq!(model.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_sure_finding_needs_no_model() {
    let mut stanch = broken();
    stanch.write(
        "playbooks/mend.yaml",
        &stanch.read("playbooks/mend.yaml").replace("\"remedy\":", "\"sure\":true,\"remedy\":"),
    );
    let (model, id) = investigate(&mut stanch, Vec::new()).await;
    stanch.approve(&id).await;
    stanch.ends(&id, "fixed").await;
    assert_eq!(model.requests().len(), 0);
}

#[tokio::test]
async fn the_models_change_fixes_only_the_alert_that_it_is_for() {
    let mut stanch = broken();
    let for_alert = |alert: serde_json::Value| {
        Reply::call(
            "ssh_execute",
            json!({"command": stanch.expand(FIX), "reason": "Mend.", "verify": stanch.expand("test -s $WORK/runs"), "alert": alert}),
        )
    };
    let turns =
        vec![change("touch /", "true"), for_alert(json!(null)), for_alert(json!(2)), Reply::text("Glad that worked!")];
    let (model, id) = investigate(&mut stanch, turns).await;
    let first = stanch.approval(&id).await;
    stanch.fire(json!({"alertname": "Broken", "instance": "localhost", "part": "second"})).await;
    stanch.probed(&id, 2).await;
    stanch.decide("alice", &first, "reject", json!({"reason": "look at the other"})).await;
    until("the second change", async || (stanch.approval(&id).await != first).then_some(())).await;
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, "rejected").await, &["rejected\nThe state file says broken."]);
    assert_says(&model.requests()[2].last_text(), &["say which alert", "1, 2"]);
}
