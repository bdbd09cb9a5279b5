//! What people say outweighs what was inferred.

use serde_json::json;

use super::{CAUSE, STALE, fixed, incident, last_brief, learner, memories, only, text};
use crate::{
    fixture::{assert_says, card_saying, thread_saying},
    support::{
        browser::Browser,
        daemon::{ALICE, VIEWER, WEBHOOK_TOKEN},
        slack::FakeSlack,
    },
};

#[tokio::test]
async fn right_wrong_and_remember_are_heard_in_a_finished_thread() {
    let (slack, (mut stanch, model)) = (FakeSlack::start().await, learner().await);
    stanch.use_slack(&slack);
    stanch.start().await;
    let id = fixed(&stanch, "web-1").await;
    let card = card_saying(&slack, "Wrong").await;
    slack.click(ALICE, &card, "Right").await;
    card_saying(&slack, "right, by alice").await;
    assert_says(text(&only(&stanch, "experience").await), &[CAUSE, "alice confirmed that."]);

    slack.reply(VIEWER, &card.ts, "remember: a viewer's word").await;
    slack.reply(ALICE, &card.ts, "right, let me look").await;
    slack.reply(ALICE, &card.ts, "Wrong: the disk was read-only").await;
    for fact in ["runbook: the old page".to_owned(), format!("Runbook: the wiki, with {WEBHOOK_TOKEN}")] {
        slack.reply(ALICE, &card.ts, &format!("remember: {fact}")).await;
        thread_saying(&slack, &format!("Remembered, from alice: {}", &fact[..16])).await;
    }
    let fact = only(&stanch, "fact").await;
    assert!(text(&fact).starts_with("Runbook: the wiki") && !fact.to_string().contains(WEBHOOK_TOKEN));
    assert_eq!(
        (&fact["by"], &fact["sessions"], &fact["target"]),
        (&json!("alice"), &json!([id]), &json!("host/web-1"))
    );

    // The model infers the same again, and the person's word still leads.
    for _ in 0..2 {
        fixed(&stanch, "web-1").await;
    }
    assert_says(
        &last_brief(&model),
        &[
            "from alice) Broken on web-1. alice says: the disk was read-only. alice judged this diagnosis wrong",
            "Runbook: the wiki",
        ],
    );
    assert_says(text(&only(&stanch, "experience").await), &["alice says: the disk was read-only."]);
}

#[tokio::test]
async fn a_rejections_reason_is_recalled() {
    let (mut stanch, model) = learner().await;
    stanch.start().await;
    let id = incident(&stanch, "web-1", STALE).await;
    stanch.approval(&id).await;
    stanch.cli(&["reject", &id, "--reason", "never touch the state by day"]).await;
    stanch.ends(&id, "rejected").await;
    assert_eq!(memories(&stanch, "").await.len(), 1, "a fix that never worked is no procedure");
    stanch.approval(&incident(&stanch, "web-1", STALE).await).await;
    assert_says(&last_brief(&model), &["Tried `echo ran", "Rejected by alice: never touch the state by day"]);
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn in_the_lab_the_console_teaches_adds_searches_corrects_and_forgets() {
    let (mut stanch, _model) = learner().await;
    stanch.start().await;
    let id = fixed(&stanch, "web-1").await;
    let browser = Browser::signed_in(&stanch, "otto").await;
    browser.open(&stanch.url(&format!("/sessions/{id}"))).await;
    browser.click("[data-opens=wrong]").await;
    browser.type_in("#wrong textarea", "It was <b>DNS</b>").await;
    browser.click("#wrong .primary").await;
    browser.shows("#conclusion", "wrong, by otto: It was <b>DNS</b>").await;

    browser.click("nav [href=memory]").await;
    browser.shows("#results", "otto says: It was <b>DNS</b>").await;
    browser.click("[data-opens=add]").await;
    browser.type_in("#add [name=target]", "web-2").await;
    browser.type_in("#add textarea", "证书放在 /etc/shop").await;
    browser.click("#add .primary").await;
    browser.shows("#results", "证书放在").await;
    browser.open(&stanch.url("/memory?q=TLS+certificate")).await;
    browser.click("#results a.row").await;
    browser.type_in(".ask input", "They are in /srv/tls").await;
    browser.click(".ask button").await;
    browser.shows("#memory", "They are in /srv/tls").await;
    browser.click("[data-opens=forget]").await;
    browser.click("#forget .danger").await;
    browser.shows("#total", "2").await;
    assert_eq!(browser.complaints().await, json!([]));
}
