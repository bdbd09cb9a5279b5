//! Slack, against a fake that refuses what Slack refuses.

use serde_json::json;

use crate::{
    fixture::{FIX, alert, assert_says, broken, broken_with, card_saying, runs, thread_saying},
    support::{
        daemon::{ALICE, BOB, Stanch, VIEWER},
        slack::FakeSlack,
        wait::until,
    },
};

pub async fn in_slack(mut stanch: Stanch) -> (Stanch, FakeSlack) {
    let slack = FakeSlack::start().await;
    stanch.use_slack(&slack);
    stanch.start().await;
    slack.connected().await;
    (stanch, slack)
}

#[tokio::test]
async fn one_message_is_edited_and_only_an_approvers_click_counts() {
    let (stanch, slack) = in_slack(broken_with(json!({}), json!({"approvers": ["alice"]}))).await;
    stanch.fire(alert()).await;
    let card = card_saying(&slack, "waiting for approval").await;
    assert_says(
        &card.all_text(),
        &["The state file says broken.", &stanch.expand(FIX), "grep -qx ok", "cannot be undone", "needs 1 of"],
    );
    assert_eq!(thread_saying(&slack, "state\nbroken").await.thread_ts, Some(card.ts.clone()));
    thread_saying(&slack, "Approval needed").await;
    assert!(slack.mentions_in_posts().contains(&format!("<@{ALICE}>")));

    for (count, (user, told)) in
        [("U0000000099", "U0000000099"), (VIEWER, "may not decide"), (BOB, "approvers are: alice")]
            .into_iter()
            .enumerate()
    {
        slack.click(user, &card, "Approve").await;
        assert_says(&until("a whisper", async || slack.ephemerals().get(count).cloned()).await.1, &[told]);
    }
    assert_eq!(runs(&stanch), 0);

    slack.click(ALICE, &card, "Approve").await;
    let fixed = card_saying(&slack, "fixed").await;
    assert!(fixed.ts == card.ts && fixed.button("Approve").is_none());
    slack.click(ALICE, &card, "Approve").await;
    assert_eq!((runs(&stanch), slack.refusals()), (1, vec![]));
}

#[tokio::test]
async fn the_buttons_work_after_slack_drops_or_refreshes_the_socket() {
    let (stanch, slack) = in_slack(broken()).await;
    let id = stanch.fire(alert()).await;
    let card = card_saying(&slack, "waiting for approval").await;
    let connections = async |count| {
        until("a new socket", async || {
            (stanch.read("log").matches("connected to Slack").count() == count).then_some(())
        })
        .await
    };
    slack.drop_sockets();
    connections(2).await;
    slack.disconnect("refresh_requested");
    connections(3).await;
    slack.click(BOB, &card, "Reject").await;
    assert_says(&stanch.ends(&id, "rejected").await, &["Rejected by bob"]);
}

#[tokio::test]
async fn an_outage_delays_messages_and_stops_nothing_else() {
    let (stanch, slack) = in_slack(broken()).await;
    slack.set_down(true);
    let id = stanch.fire(alert()).await;
    stanch.approve(&id).await;
    stanch.ends(&id, "fixed").await;
    slack.rate_limit_next(1, 1);
    slack.set_down(false);
    thread_saying(&slack, "kept passing").await;
    assert_eq!(card_saying(&slack, "fixed").await.edits, 0);
}

#[tokio::test]
async fn outside_text_mentions_nobody_and_fits() {
    let stanch = broken();
    let noise = "<!channel> <@U0000000042> @here https://example.com/x ``` \u{1b}[2J \u{202e}\"&";
    stanch.write("work/state", &format!("{noise}\n").repeat(3000));
    let probes: serde_json::Map<_, _> =
        (0..30).map(|number| (format!("p{number}"), json!("cat $WORK/state"))).collect();
    let playbook = json!({"name": "host", "target": "host", "probes": probes, "findings": [{"when": "true", "say": "{{ probes.p0.stdout }}"}]});
    stanch.write("playbooks/host.yaml", &playbook.to_string());
    let (stanch, slack) = in_slack(stanch).await;
    let id = stanch.fire(json!({"alertname": noise.repeat(20), "instance": "localhost"})).await;
    let shown = stanch.ends(&id, "diagnosed").await;
    thread_saying(&slack, "Finding: <!channel>").await;
    assert_eq!((slack.mentions(), slack.unfurled().len(), slack.refusals()), (vec![], 0, vec![]));
    assert!(
        ![shown, stanch.cli(&["alerts"]).await.stdout, stanch.read("log")].concat().contains(['\u{1b}', '\u{202e}'])
    );
}

#[tokio::test]
async fn a_command_too_long_to_show_cannot_be_approved_in_chat() {
    let run = format!("echo {} > /dev/null; {FIX}", "x".repeat(4000));
    let (stanch, slack) = in_slack(broken_with(json!({"run": run}), json!({}))).await;
    let id = stanch.fire(alert()).await;
    let card = card_saying(&slack, "waiting for approval").await;
    assert!(card.button("Approve").is_none() && card.button("Reject").is_some());
    assert_says(&card.all_text(), &[&format!("stanch approve {id}-1")]);
    assert_says(&stanch.cli(&["show", &id]).await.stdout, &[&"x".repeat(4000)]);
    assert_eq!(slack.refusals(), Vec::<String>::new());
}
