//! A known repeat needs no model.

use serde_json::json;

use super::{CAUSE, STALE, alert_on, fixed, incident, learner, learner_with, only, text};
use crate::{
    fixture::{assert_says, broken_with, card_saying, runs},
    model::{change, read},
    support::{
        daemon::ALICE,
        model::{Reply, ScriptedModel},
        slack::FakeSlack,
    },
};

#[tokio::test]
async fn a_repeat_is_proposed_with_no_model_and_still_asks() {
    let (slack, (mut stanch, model)) = (FakeSlack::start().await, learner().await);
    stanch.use_slack(&slack);
    stanch.config["public_url"] = "https://stanch.example.com".into();
    stanch.start().await;
    let first = fixed(&stanch, "web-1").await;
    let requests = model.requests().len();
    stanch.kill_9().await;
    stanch.start().await;

    let id = incident(&stanch, "web-1", STALE).await;
    stanch.approval(&id).await;
    let card = card_saying(&slack, "this fix has worked 1 time").await.all_text();
    assert_says(&card, &["1 time before; the last, on", "was fixed by `echo ran", CAUSE]);
    assert_says(
        &slack.messages().iter().map(|message| message.blocks.to_string()).collect::<String>(),
        &[&format!("example.com/sessions/{first}\",\"text\":{{\"type\":\"plain_text\",\"text\":\"Last time")],
    );
    assert_eq!(runs(&stanch), 1);
    stanch.approve(&id).await;
    assert_says(&stanch.ends(&id, "fixed").await, &["As last time"]);
    assert_eq!((model.requests().len(), runs(&stanch)), (requests, 2));
    assert_eq!([&only(&stanch, "procedure").await["successes"], &only(&stanch, "experience").await["times"]], [2, 2]);
    assert_says(&stanch.cli(&["audit", "--by", "memory"]).await.stdout, &["proposed"]);
}

#[tokio::test]
async fn another_cause_target_or_alert_does_not_get_the_old_fix() {
    let (mut stanch, model) = learner().await;
    stanch.start().await;
    fixed(&stanch, "web-1").await;
    // The log still has the old line.
    let id = incident(&stanch, "web-1", "FATAL: the database refuses connections").await;
    assert_says(&stanch.ends(&id, "diagnosed").await, &["Something else is wrong."]);
    assert_eq!(super::memories(&stanch, "kind=experience").await.len(), 2);

    let id = incident(&stanch, "web-2", STALE).await;
    stanch.approval(&id).await;
    let of_another_unit = stanch.fire(json!({"alertname": "Broken", "instance": "web-1:9100", "name": "other"})).await;
    stanch.approval(&of_another_unit).await;
    assert_eq!(stanch.get("/api/audit?by=memory").await["total"], 0);
    assert_eq!(model.requests().iter().filter(|request| request.turn() == 0).count(), 4);
}

#[tokio::test]
async fn a_command_that_names_a_process_is_not_repeated_for_another() {
    let (mut stanch, _model) = learner().await;
    let (look, fix) =
        (read(&stanch.expand("cat $WORK/log")), stanch.expand("echo 4121 >> $WORK/runs; echo ok > $WORK/state"));
    let model = ScriptedModel::turns(vec![look, change(&fix, &stanch.expand(crate::fixture::CHECK))]).await;
    stanch.use_model(&model);
    stanch.start().await;
    for (process, is_from_memory) in [("4121", false), ("4121", true), ("5000", false)] {
        stanch.write("work/log", "");
        let (before, id) = (model.requests().len(), incident(&stanch, "web-1", &STALE.replace("4121", process)).await);
        stanch.approve(&id).await;
        stanch.ends(&id, "fixed").await;
        super::memories(&stanch, "").await;
        assert_eq!(model.requests().len() == before, is_from_memory, "{process}");
    }
}

#[tokio::test]
async fn a_rejection_a_failure_or_a_wrong_withdraws_it_until_it_works_again() {
    for how in ["Rejected", "failed", "judged"] {
        let (mut stanch, model) = learner().await;
        stanch.start().await;
        let first = fixed(&stanch, "web-1").await;
        if how == "judged" {
            stanch.cli(&["memory", "wrong", &first]).await;
        } else {
            let id = incident(&stanch, "web-1", STALE).await;
            stanch.approval(&id).await;
            if how == "failed" {
                // The fix can no longer write to it, and its check ends at once.
                std::fs::remove_file(stanch.path("work/runs")).unwrap();
                std::fs::create_dir(stanch.path("work/runs")).unwrap();
                stanch.write("work/state", "ok\n");
            }
            stanch.cli(&[if how == "failed" { "approve" } else { "reject" }, &id]).await;
            stanch.wait_for(&id, "done").await;
            drop(std::fs::remove_dir(stanch.path("work/runs")));
        }
        assert_says(text(&only(&stanch, "procedure").await), &["Withdrawn: ", how]);
        for needs_the_model in [true, false] {
            let before = model.requests().len();
            fixed(&stanch, "web-1").await;
            assert_eq!(model.requests().len() > before, needs_the_model, "{how}");
        }
    }
}

#[tokio::test]
async fn a_wrong_withdraws_it_while_it_waits_and_when_it_is_said_of_an_earlier_run() {
    let no_change = |request: &crate::support::model::Request| {
        request.all_text().contains("is wrong").then(|| Reply::text("Leave it."))
    };
    for is_of_an_earlier_run in [true, false] {
        let (mut stanch, _model) = learner_with(no_change).await;
        stanch.start().await;
        let first = fixed(&stanch, "web-1").await;
        fixed(&stanch, "web-1").await;
        let id = if is_of_an_earlier_run { first } else { incident(&stanch, "web-1", STALE).await };
        stanch.wait_for(&id, if is_of_an_earlier_run { "done" } else { "waiting" }).await;
        stanch.cli(&["memory", "wrong", &id]).await;
        stanch.wait_for(&id, "done").await;
        assert_says(text(&only(&stanch, "procedure").await), &["Withdrawn: alice judged"]);
        assert_eq!(runs(&stanch), 2);
    }
}

#[tokio::test]
async fn a_fix_that_the_alert_outlives_is_withdrawn() {
    let (mut stanch, model) = learner().await;
    stanch.config["limits"]["reopen_after"] = "0s".into();
    stanch.start().await;
    let (id, before) = (fixed(&stanch, "web-1").await, model.requests().len());
    stanch.write("work/state", "broken\n");
    stanch.send(json!([{"status": "firing", "labels": alert_on("web-1")}])).await;
    stanch.routed().await;
    stanch.approval(&id).await;
    assert!(model.requests().len() > before);
    assert_says(text(&only(&stanch, "procedure").await), &["worked 0 times, and failed 1", "the alert went on firing"]);
}

#[tokio::test]
async fn a_person_can_ask_for_a_full_investigation_which_withdraws_nothing() {
    let no_change = |request: &crate::support::model::Request| {
        request.all_text().contains("full investigation").then(|| Reply::text("Leave it."))
    };
    let (slack, (mut stanch, model)) = (FakeSlack::start().await, learner_with(no_change).await);
    stanch.use_slack(&slack);
    stanch.start().await;
    let first = fixed(&stanch, "web-1").await;
    assert_says(&stanch.cli(&["investigate", &first]).await.stderr, &["No fix from memory waits"]);
    for (times, way) in (1..).zip(["button", "reply", "command"]) {
        let id = incident(&stanch, "web-1", STALE).await;
        stanch.approval(&id).await;
        let card = card_saying(&slack, &format!("show {id}")).await;
        match way {
            "button" => {
                let card = card_saying(&slack, "Investigate").await;
                slack.click(ALICE, &card, "Investigate").await;
            }
            "reply" => drop(slack.reply(ALICE, &card.ts, "Investigate.").await),
            _ => assert_eq!(stanch.cli(&["investigate", &id[..4], "--as", "otto"]).await.status, 0),
        }
        assert_says(&stanch.ends(&id, "diagnosed").await, &["asked for a full investigation", "Leave it."]);
        assert_says(&super::last_brief(&model), &["Alert 1: Broken", "From memory."]);
        assert_eq!(
            (&only(&stanch, "procedure").await["failures"], runs(&stanch), model.requests().len()),
            (&json!(0), 1, 3 + times)
        );
    }
}

#[tokio::test]
async fn memory_makes_nothing_run_unasked_and_adds_no_approval() {
    // The model's own fix asks even under `auto`, from memory too.
    let (mut stanch, model) = learner().await;
    stanch.write("rules/mend.yaml", "rules: [{name: mend, match: [alertname=Broken], playbook: mend, autonomy: auto}]");
    stanch.start().await;
    fixed(&stanch, "web-1").await;
    let before = model.requests().len();
    stanch.approval(&incident(&stanch, "web-1", STALE).await).await;
    assert_eq!((runs(&stanch), model.requests().len()), (1, before));

    // A finding's remedy runs unasked if the model picks it, as it did before there was a memory of it.
    let mut stanch = broken_with(json!({}), json!({"autonomy": "auto"}));
    let model =
        ScriptedModel::turns(vec![Reply::call("run_remedy", json!({"name": "mend", "reason": "It fits."}))]).await;
    stanch.use_model(&model);
    stanch.config["limits"] = json!({"flap": "0s", "auto": {"relapse": "0s"}});
    stanch.start().await;
    for times in 1..=2 {
        stanch.ends(&incident(&stanch, "localhost", STALE).await, "fixed").await;
        assert_eq!((&only(&stanch, "procedure").await["successes"], model.requests().len()), (&json!(times), times));
    }
}

#[tokio::test]
async fn a_known_fix_goes_through_todays_policy_and_one_of_several_steps_asks_for_each() {
    let (mut stanch, _model) = learner().await;
    let look = read(&stanch.expand("cat $WORK/log"));
    let first = change(&stanch.expand("touch $WORK/prepared"), &stanch.expand("test -e $WORK/prepared"));
    let second =
        change(&stanch.expand("rm $WORK/prepared; echo ok > $WORK/state"), &stanch.expand(crate::fixture::CHECK));
    let model = ScriptedModel::turns(vec![look, first, second]).await;
    stanch.use_model(&model);
    stanch.start().await;
    for _ in 0..2 {
        let id = incident(&stanch, "web-1", STALE).await;
        for step in 1..=2 {
            crate::support::wait::until("the next step", async || {
                (stanch.approval(&id).await == format!("{id}-{step}")).then_some(())
            })
            .await;
            stanch.approve(&id).await;
        }
        stanch.ends(&id, "fixed").await;
        assert_says(text(&only(&stanch, "procedure").await), &["touch ", "`, then `rm "]);
    }
    assert_eq!(model.requests().len(), 4);
    let id = incident(&stanch, "web-1", STALE).await;
    stanch.approve(&id).await;
    crate::support::wait::until("the second step", async || {
        (stanch.approval(&id).await == format!("{id}-2")).then_some(())
    })
    .await;
    stanch.resolve(alert_on("web-1")).await;
    stanch.ends(&id, "resolved").await;
    assert_eq!(only(&stanch, "procedure").await["successes"], 2, "half a fix is no success");

    stanch.config["redact"] = "prepared".into();
    assert_says(&stanch.reload().await, &["reloaded"]);
    let id = incident(&stanch, "web-1", STALE).await;
    assert_says(&stanch.ends(&id, "diagnosed").await, &["looks like a secret"]);
}

#[tokio::test]
async fn a_question_about_an_old_fix_does_not_undo_a_later_rejection() {
    let (mut stanch, _model) = learner().await;
    stanch.start().await;
    let first = fixed(&stanch, "web-1").await;
    let second = incident(&stanch, "web-1", STALE).await;
    stanch.approval(&second).await;
    stanch.cli(&["reject", &second]).await;
    stanch.wait_for(&second, "done").await;
    assert_eq!(stanch.cli(&["ask", "--resume", &first, "What happened?"]).await.status, 0);
    stanch.cli(&["memory", "right", &first]).await;
    assert_says(text(&only(&stanch, "procedure").await), &["Withdrawn: Rejected"]);
}

#[tokio::test]
async fn a_correction_holds_for_the_same_fix_with_other_signs() {
    let (mut stanch, model) = learner().await;
    stanch.start().await;
    fixed(&stanch, "web-1").await;
    let id = only(&stanch, "procedure").await["id"].as_str().unwrap().to_owned();
    assert_eq!(stanch.cli(&["memory", "correct", &id, "Never run this."]).await.status, 0);
    for _ in 0..2 {
        let before = model.requests().len();
        let session = incident(&stanch, "web-1", "FATAL: the lock is held by nobody").await;
        stanch.approve(&session).await;
        stanch.ends(&session, "fixed").await;
        assert!(model.requests().len() > before);
        assert_eq!(only(&stanch, "procedure").await["id"], id);
    }
}

#[tokio::test]
async fn a_right_counts_for_a_session_that_later_repeats_have_crowded_out() {
    let (mut stanch, _model) = learner().await;
    stanch.start().await;
    let first = fixed(&stanch, "web-1").await;
    for _ in 0..9 {
        fixed(&stanch, "web-1").await;
    }
    stanch.cli(&["memory", "right", &first]).await;
    let experience = only(&stanch, "experience").await;
    assert_eq!([&experience["by"], &experience["times"]], [&json!("alice"), &json!(10)]);
}
