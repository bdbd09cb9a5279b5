//! The prompt.

use std::time::Duration;

use serde_json::json;

use super::{echo, scripted};
use crate::{
    fixture::assert_says,
    support::{
        daemon::{Stanch, WEBHOOK_TOKEN},
        model::{Reply, Request, ScriptedModel},
        terminal::{CTRL_C, CTRL_D, Terminal, UP},
        wait::until,
    },
};

const ON_WEB_1: [&str; 3] = ["ask", "--host", "web-1"];

async fn echoing() -> (Stanch, ScriptedModel) {
    let (mut stanch, model) = scripted(|_| {
        |request: &Request| match request.last_text() {
            told if told.contains("Hang.") && !told.contains("Go on.") => echo(request).after(Duration::from_secs(600)),
            told if told.contains("Fail.") && !told.contains("Go on.") => {
                Reply::error(401, "invalid_api_key", "No such key")
            }
            _ => echo(request),
        }
    })
    .await;
    stanch.config["hosts"][0]["match"] = json!(["web-1", "web-2", "database"]);
    (stanch, model)
}

#[tokio::test]
async fn follow_ups_stay_in_a_session_and_commands_switch_it() {
    for has_a_daemon in [true, false] {
        let (mut stanch, model) = echoing().await;
        if has_a_daemon {
            stanch.start().await;
        }
        let mut terminal = Terminal::open(&stanch, &ON_WEB_1);
        terminal.answer("web-1>", "").await;
        terminal.answer("web-1>", "/var is full?").await;
        terminal.shows("Turn 0 heard «alice asks: /var is full?»").await;
        let first = terminal.session();
        terminal.answer("web-1>", "Second.").await;
        terminal.shows("Turn 1 heard «alice asks: Second.»").await;

        terminal.answer("web-1>", "/ho\tda\t").await;
        terminal.answer("database>", "Third.").await;
        terminal.shows("Turn 0 heard «alice asks: Third.»").await;
        terminal.answer("database>", "/sessions").await;
        terminal.shows(&first).await;
        terminal.answer("database>", &format!("/resume {}\t", &first[..3])).await;
        terminal.shows("Turn 1 heard «alice asks: Second.»").await;
        terminal.answer("web-1>", "Fourth.").await;
        terminal.shows("Turn 2 heard «alice asks: Fourth.»").await;
        terminal.answer("web-1>", "/new").await;
        terminal.answer("web-1>", "Fifth.").await;
        terminal.shows("Turn 0 heard «alice asks: Fifth.»").await;
        terminal.answer("web-1>", "exit").await;
        assert_eq!((terminal.exits().await.0, model.requests().len(), model.refusals().len()), (0, 5, 0));
    }
}

#[tokio::test]
async fn lines_are_edited_and_remembered_without_their_secrets() {
    let (stanch, _model) = echoing().await;
    let mut terminal = Terminal::open(&stanch, &ON_WEB_1);
    terminal.answer("web-1>", &format!("Is {WEBHOOK_TOKEN} in use?")).await;
    terminal.answer("web-1>", "is it slow?\x01Why ").await;
    terminal.shows("«alice asks: Why is it slow?»").await;
    terminal.shows("web-1>").await;
    terminal.press(CTRL_D).await;
    assert_eq!(terminal.exits().await.0, 0);
    assert!(
        stanch.read("state/stanch/history").contains("in use?")
            && !stanch.read("state/stanch/history").contains(WEBHOOK_TOKEN)
    );

    let mut terminal = Terminal::open(&stanch, &ON_WEB_1);
    terminal.answer("web-1>", UP).await;
    terminal.shows("«alice asks: Why is it slow?»").await;
    terminal.shows("web-1>").await;
    // That prompt is idle, and so does not hold the store.
    for word in ["quit", "Q"] {
        let mut terminal = Terminal::open(&stanch, &ON_WEB_1);
        terminal.answer("web-1>", word).await;
        assert_eq!(terminal.exits().await.0, 0);
    }
}

#[tokio::test]
async fn ctrl_c_and_errors_keep_the_prompt() {
    let (mut stanch, model) = echoing().await;
    stanch.start().await;
    let mut terminal = Terminal::open(&stanch, &["ask"]);
    for (line, words) in
        [("Why?", "say where first"), ("/hots web-1", "did you mean `/host`"), ("/host wbe-1", "The nearest: web-1")]
    {
        terminal.answer("stanch>", line).await;
        terminal.shows(words).await;
    }
    terminal.answer("stanch>", "/host web-1").await;
    terminal.shows("web-1>").await;
    terminal.press(&format!("half a line{CTRL_C}")).await;
    terminal.answer("web-1>", "--plan").await;
    terminal.shows("`--plan` needs a task").await;
    terminal.answer("web-1>", "Hang.").await;
    terminal.spins("thinking").await;
    until("the request", async || model.requests().pop()).await;
    terminal.press(CTRL_C).await;
    terminal.shows("cancelled ·").await;
    terminal.answer("web-1>", "Go on.").await;
    terminal.shows("answered ·").await;
    terminal.answer("web-1>", "Fail.").await;
    terminal.shows("No such key").await;
    terminal.answer("web-1>", "/help").await;
    terminal.answer("web-1>", "q").await;
    let (status, screen) = terminal.exits().await;
    assert_says(&screen, &["/resume ID"]);
    assert!(status == 0 && model.requests().iter().all(|request| !request.all_text().contains("half a line")));
}
