//! Replies in the thread: decisions, questions and advice; and the reminder.

use serde_json::json;

use crate::{
    fixture::{CHECK, FIX, alert, assert_says, broken, broken_with, card_saying, runs, thread_saying},
    model::{change, read, report},
    slack::in_slack,
    support::{
        daemon::{ALICE, BOB, VIEWER},
        model::{Reply, ScriptedModel},
        slack::FakeSlack,
        wait::until,
    },
};

async fn asked(slack: &FakeSlack, command: &str) -> String {
    thread_saying(slack, &format!("Approval needed: {command}")).await.thread_ts.unwrap()
}

async fn whisper(slack: &FakeSlack, number: usize) -> String {
    until("a whisper", async || slack.ephemerals().get(number).cloned()).await.1
}

#[tokio::test]
async fn a_reply_decides_as_a_button_does_and_a_person_counts_once() {
    let (stanch, slack) = in_slack(broken_with(json!({}), json!({"quorum": 2}))).await;
    let id = stanch.fire(alert()).await;
    let thread = asked(&slack, "echo").await;
    slack.reply(ALICE, &thread, "Approve").await;
    slack.click(ALICE, &card_saying(&slack, "by alice").await, "Approve").await;
    assert_says(&whisper(&slack, 0).await, &["already approved"]);
    for (number, (user, told)) in
        [("U0000000099", "does not know you"), (VIEWER, "may not decide")].into_iter().enumerate()
    {
        slack.reply(user, &thread, "approve").await;
        assert_says(&whisper(&slack, number + 1).await, &[told]);
    }
    slack.reply(BOB, &thread, "approve if it is safe?").await;
    thread_saying(&slack, "There is no model to answer").await;
    assert_eq!(runs(&stanch), 0);
    slack.reply(BOB, &thread, "approve").await;
    assert_says(&stanch.ends(&id, "fixed").await, &["by alice, bob"]);
    assert_eq!(slack.refusals(), Vec::<String>::new());
}

#[tokio::test]
async fn a_reply_counts_only_for_the_change_that_was_on_show() {
    let mut stanch = broken();
    let model = ScriptedModel::turns(vec![
        change(&stanch.expand("touch $WORK/first"), "false"),
        change(&stanch.expand(FIX), &stanch.expand(CHECK)),
    ])
    .await;
    stanch.use_model(&model);
    let (stanch, slack) = in_slack(stanch).await;
    let id = stanch.fire(alert()).await;
    let thread = asked(&slack, "touch").await;

    // Slack's API is down, so the thread still shows the first change when the second is proposed.
    slack.set_down(true);
    stanch.decide("bob", &format!("{id}-1"), "reject", json!({"reason": "try the state file"})).await;
    until("the second change", async || (stanch.approval(&id).await == format!("{id}-2")).then_some(())).await;
    slack.reply(ALICE, &thread, "approve").await;
    let refused =
        until("the refusal", async || stanch.get("/api/audit?action=refused").await["items"].get(0).cloned()).await;
    assert_eq!((&refused["approval"], runs(&stanch)), (&json!(format!("{id}-1")), 0));

    slack.set_down(false);
    asked(&slack, "echo").await;
    slack.reply(BOB, &thread, "approve").await;
    stanch.ends(&id, "fixed").await;
}

#[tokio::test]
async fn a_reason_reaches_the_model_and_a_yes_to_the_old_change_does_not_approve_the_new() {
    let mut stanch = broken();
    stanch.write(
        "playbooks/mend.yaml",
        &stanch.read("playbooks/mend.yaml").replace("\"remedy\":", "\"sure\":true,\"remedy\":"),
    );
    let model = ScriptedModel::turns(vec![change(&stanch.expand("touch $WORK/runs"), "false")]).await;
    stanch.use_model(&model);
    let (stanch, slack) = in_slack(stanch).await;
    stanch.fire(alert()).await;
    let thread = asked(&slack, "echo").await;
    slack.reply(BOB, &thread, "reject touch it instead").await;
    asked(&slack, "touch").await;
    slack.reply(ALICE, &thread, "approve").await;
    assert_says(&whisper(&slack, 0).await, &["replaced a moment ago"]);
    assert_says(&model.requests()[0].all_text(), &["state file says broken", "touch it instead"]);
}

#[tokio::test]
async fn a_reply_cannot_approve_what_chat_could_not_show() {
    let (stanch, slack) =
        in_slack(broken_with(json!({"run": format!("{FIX}; echo {}", "x".repeat(4000))}), json!({}))).await;
    let id = stanch.fire(alert()).await;
    slack.reply(ALICE, &asked(&slack, "echo").await, "approve").await;
    assert_says(&whisper(&slack, 0).await, &["too long to show whole"]);
    assert_eq!((stanch.cli(&["approve", &id]).await.status, stanch.ends(&id, "fixed").await.is_empty()), (0, false));
}

#[tokio::test]
async fn invisible_characters_in_a_change_are_spelled_out() {
    let (stanch, slack) = in_slack(broken_with(json!({"run": "touch '$WORK/a\u{200b}\u{202e}b'"}), json!({}))).await;
    let id = stanch.fire(alert()).await;
    for shown in [card_saying(&slack, "waiting for approval").await.all_text(), stanch.cli(&["show", &id]).await.stdout]
    {
        assert_says(&shown, &["a\\u{200b}\\u{202e}b"]);
    }
}

#[tokio::test]
async fn a_question_is_answered_while_the_approval_waits() {
    let mut stanch = broken();
    let remedy = Reply::call("run_remedy", json!({"name": "mend", "reason": "It is broken."}));
    let model = ScriptedModel::turns(vec![
        remedy,
        read("echo nobody is signed in"),
        change("touch /", "true"),
        Reply::text("Nobody is using it."),
    ])
    .await;
    stanch.use_model(&model);
    let (stanch, slack) = in_slack(stanch).await;
    let id = stanch.fire(alert()).await;
    let thread = asked(&slack, "echo").await;
    slack.reply("U0000000099", &thread, "a stranger's advice").await;
    slack.reply(VIEWER, &thread, "can you reboot it?").await;
    until("the viewer's refusal", async || stanch.read("log").contains("vera may not ask").then_some(())).await;
    slack.reply(BOB, &thread, "is <anyone> using it?").await;
    thread_saying(&slack, "Nobody is using it.").await;
    assert_says(&model.requests()[1].last_text(), &["bob writes in the thread: is <anyone> using it?"]);
    assert_says(&model.requests()[3].last_text(), &["another change is under way"]);
    assert!(!model.requests()[3].all_text().contains("stranger"));

    assert_eq!(stanch.approval(&id).await, format!("{id}-1"));
    slack.reply(ALICE, &thread, "approve").await;
    assert_says(&stanch.ends(&id, "fixed").await, &["fixed\nThe state file says broken."]);
    assert_eq!(model.refusals(), Vec::<String>::new());
}

#[tokio::test]
async fn several_approvals_in_one_session_outlive_restarts() {
    let mut stanch = broken();
    let step = |name: &str| {
        change(&stanch.expand(&format!("mkdir $WORK/{name}")), &stanch.expand(&format!("test -d $WORK/{name}")))
    };
    let model = ScriptedModel::turns(vec![step("one"), step("two"), step("three"), report("It took two steps.")]).await;
    stanch.use_model(&model);
    let (mut stanch, slack) = in_slack(stanch).await;
    let id = stanch.fire(alert()).await;
    for (name, answer) in [("one", "approve"), ("two", "reject not that one"), ("three", "approve")] {
        let thread = asked(&slack, &stanch.expand(&format!("mkdir $WORK/{name}"))).await;
        stanch.signal(rustix::process::Signal::TERM);
        stanch.exited().await;
        slack.drop_sockets();
        stanch.start().await;
        slack.connected().await;
        match name {
            "two" => drop(slack.reply(ALICE, &thread, answer).await),
            _ => slack.click(ALICE, &card_saying(&slack, &format!("/{name}")).await, "Approve").await,
        }
    }
    stanch.ends(&id, "fixed").await;
    assert_eq!(["one", "two", "three"].map(|name| stanch.path(&format!("work/{name}")).exists()), [true, false, true]);
    assert_says(&model.requests()[2].last_text(), &["Rejected by alice: not that one"]);
}

#[tokio::test]
async fn approvers_are_reminded_once_and_called_by_name_when_an_undo_fails() {
    let (stanch, slack) = in_slack(broken_with(
        json!({"run": "touch $WORK/x", "undo": "exit 3"}),
        json!({"remind": "1s", "approvers": ["bob"]}),
    ))
    .await;
    let id = stanch.fire(alert()).await;
    let reminder = thread_saying(&slack, "Still waiting for approval").await;
    slack.reply(BOB, reminder.thread_ts.as_ref().unwrap(), "approve").await;
    let failure = thread_saying(&slack, "was not undone").await;
    for call in [reminder, failure] {
        assert!(call.blocks.to_string().contains(BOB) && !call.blocks.to_string().contains(ALICE));
    }
    assert_eq!(stanch.ends(&id, "failed").await.matches("Still waiting").count(), 1);
}
