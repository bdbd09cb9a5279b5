//! The pages, in real Chromium.

use serde_json::json;

use super::{PAGES, mending};
use crate::{
    fixture::{alert, broken, runs, started},
    model::{investigate, read},
    support::{
        browser::Browser,
        model::{Reply, ScriptedModel},
        wait::until,
    },
};

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_task_is_started_approved_across_a_restart_continued_replayed_and_deleted() {
    let (mut stanch, _model) = mending().await;
    stanch.start().await;
    let browser = Browser::signed_in(&stanch, "alice").await;
    browser.type_in("body", "n").await;
    browser.type_in("#task textarea", "Mend it.").await;
    browser.click("#task button").await;
    let id = browser.session().await;
    browser.shows("dialog[open]", "echo ran").await;
    assert_eq!(browser.complaints().await, json!([]));

    stanch.kill_9().await;
    browser.shows("#offline:not([hidden])", "No connection").await;
    stanch.start().await;
    browser.click("dialog[open] .approve").await;
    browser.shows("#conclusion", "First answer.").await;
    stanch.ends(&id, "fixed").await;
    browser.type_in("#follow-up textarea", "And now?").await;
    browser.click("#follow-up button").await;
    browser.shows("#conclusion", "Second answer.").await;
    stanch.wait_for(&id, "done").await;
    browser.shows("#summary", "Delete").await;
    let entries = "[...document.querySelectorAll('#timeline > li:not([hidden])')].map((entry) => entry.dataset.seq)";
    let live = browser.evaluate(entries).await;
    browser.open(&stanch.url("/history?q=MEND")).await;
    browser.click("a.row").await;
    browser.click("#replay").await;
    browser.shows("#replay:disabled", "Replay").await;
    until("the replay", async || (browser.evaluate(entries).await == live).then_some(())).await;

    browser.click("[data-opens=delete]").await;
    browser.click("#delete .danger").await;
    browser.shows("h1", "History").await;
    assert_eq!((&stanch.get("/api/sessions").await["total"], runs(&stanch)), (&json!(0), 1));
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn now_is_live_and_a_pagers_link_leads_to_the_approval() {
    let stanch = started(broken()).await;
    let browser = Browser::signed_in(&stanch, "bob").await;
    browser.shows("h1", "Nothing needs you.").await;
    let id = stanch.fire(alert()).await;
    browser.shows("h1", "One change waits for you.").await;
    browser.open(&stanch.url("/find?alertname=Broken&instance=localhost:9100")).await;
    browser.shows("#conclusion", "grep -qx ok").await;
    browser.type_in(".reject input", "Not at noon.").await;
    browser.click(".reject button").await;
    browser.shows("#timeline", "Not at noon.").await;
    stanch.ends(&id, "rejected").await;
    browser.open(&stanch.url("/rules")).await;
    browser.type_in("#trial textarea", "alertname=Broken\ninstance=localhost").await;
    browser.click("#trial button").await;
    browser.shows("#tried", "mend").await;
    assert_eq!((runs(&stanch), browser.complaints().await), (0, json!([])));
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn markup_stays_text_and_loads_nothing() {
    let mut stanch = broken();
    let bait = stanch.url("/bait");
    let markup = format!("<img src={bait}><b id=bait>x</b> ![a]({bait}) [b]({bait})");
    stanch.write("work/state", &markup);
    let model = ScriptedModel::turns(vec![read(&stanch.expand("head $WORK/state")), Reply::text(&markup)]).await;
    stanch.use_model(&model);
    stanch.start().await;
    let id = stanch.fire(json!({"alertname": markup, "instance": "localhost", "note": markup})).await;
    stanch.wait_for(&id, "done").await;
    let (browser, session) = (Browser::signed_in(&stanch, "alice").await, format!("/sessions/{id}"));
    for page in PAGES.into_iter().chain(["/history?q=%22%3E%3Cb+id%3Dbait%3E", &session]) {
        browser.open(&stanch.url(page)).await;
        assert_eq!(
            browser.evaluate("document.querySelectorAll('#bait, img, a[href$=bait]').length").await,
            0,
            "{page}"
        );
    }
    browser.shows("#conclusion", &markup).await;
    assert_eq!(browser.complaints().await, json!([]));
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn long_output_is_folded_and_has_a_page_of_its_own() {
    let mut stanch = broken();
    let (_model, id) = investigate(&mut stanch, vec![read("seq 5000"), Reply::text("Counted.")]).await;
    stanch.wait_for(&id, "done").await;
    let browser = Browser::signed_in(&stanch, "vera").await;
    browser.open(&stanch.url(&format!("/sessions/{id}"))).await;
    browser.click("details.step:has(a):not([open]) > summary").await;
    browser.click("details.step a").await;
    browser.shows("pre.whole", "\n2500\n2501\n").await;
}
