//! One task, through a daemon.

use std::{process::Stdio, time::Duration};

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::{APPROVE, MEND, echo, mending, mending_with, scripted};
use crate::{
    fixture::{FIX, assert_says, begun, broken, gated, runs, started},
    model::read,
    support::{
        daemon::finished,
        model::{Reply, Request},
        terminal::{CTRL_C, CTRL_D, Terminal},
    },
};

#[tokio::test]
async fn steps_stream_and_a_change_asks_at_the_prompt() {
    let (mut stanch, model) = mending().await;
    stanch.start().await;
    let mut terminal = Terminal::open(&stanch, &MEND);
    for words in [
        "on localhost",
        "$ cat ",
        "  broken",
        "This mends it.",
        "Proposed   echo ran",
        "Check      grep",
        "Undo       none",
    ] {
        terminal.shows(words).await;
    }
    terminal.answer(APPROVE, "").await;
    terminal.shows(APPROVE).await;
    assert_eq!(runs(&stanch), 0, "Enter alone decides nothing");
    terminal.press("Y\r").await;
    let (status, screen) = terminal.exits().await;
    assert_says(&screen, &["Approved by alice.", "The check passed", "Turn 2 heard", "fixed · 3 rounds"]);
    assert_eq!((status, runs(&stanch), model.refusals().len()), (0, 1, 0));
    assert!(!screen.contains("thinking"), "the spinner leaves nothing behind");
}

#[tokio::test]
async fn no_stops_and_words_go_to_the_model() {
    for (typed, words, requests) in [("n", "Nothing was run", 2), ("not now\rsale on", "alice: not now\nsale on", 3)] {
        let (mut stanch, model) = mending().await;
        stanch.start().await;
        let mut terminal = Terminal::open_with(&stanch, &MEND, 400, &[]);
        terminal.answer(APPROVE, typed).await;
        let (status, screen) = terminal.exits().await;
        assert_says(&screen, &[words, "rejected ·"]);
        assert_eq!((status, runs(&stanch), model.requests().len()), (1, 0, requests));
    }
}

#[tokio::test]
async fn keys_that_were_meant_for_something_else_approve_nothing() {
    let (mut stanch, _model) = scripted(|stanch| {
        let (wait, fix) = (stanch.expand("cat $WORK/pipe"), crate::model::change(&stanch.expand(FIX), "true"));
        move |request: &Request| if request.turn() == 0 { read(&wait) } else { fix.clone() }
    })
    .await;
    rustix::fs::mkfifoat(rustix::fs::CWD, stanch.path("work/pipe"), 0o600.into()).unwrap();
    stanch.start().await;
    let mut terminal = Terminal::open(&stanch, &MEND);
    terminal.spins("at cat ").await;
    terminal.press("y\rand tell me wh").await;
    tokio::fs::write(stanch.path("work/pipe"), "go").await.unwrap();
    terminal.answer(APPROVE, "y").await;
    terminal.shows("began before the question").await;
    terminal.answer(APPROVE, "yes, but wait").await;
    terminal.shows("Only y or yes approves").await;
    terminal.shows(APPROVE).await;
    terminal.press("yes\rbut not before the backup").await;
    terminal.shows("the backup").await;
    terminal.press("\r").await;
    terminal.shows("Only y or yes approves").await;
    terminal.shows(APPROVE).await;
    terminal.press(CTRL_D).await;
    let (status, screen) = terminal.exits().await;
    assert_says(&screen, &["The session stays open"]);
    assert_eq!((status, runs(&stanch)), (3, 0));
    stanch.approval(&terminal.session()).await;
}

#[tokio::test]
async fn the_prompt_outlasts_a_restart_and_gives_way_to_a_decision_made_elsewhere() {
    let (mut stanch, _model) = mending().await;
    stanch.config["defaults"]["quorum"] = 2.into();
    stanch.start().await;
    let mut terminal = Terminal::open(&stanch, &MEND);
    terminal.shows(APPROVE).await;
    stanch.kill_9().await;
    terminal.spins("reconnecting").await;
    stanch.start().await;
    terminal.answer(APPROVE, "y").await;
    terminal.shows("waits for bob").await;
    terminal.spins("waiting for approval").await;
    assert_eq!(stanch.cli(&["approve", &terminal.session()[..4], "--as", "bob"]).await.status, 0);
    let (status, screen) = terminal.exits().await;
    assert_eq!((status, runs(&stanch), screen.matches("$ cat ").count()), (0, 1, 1), "{screen}");
}

#[tokio::test]
async fn a_change_that_is_taller_than_the_screen_says_so_and_is_shown_once() {
    let (stanch, _model) = mending_with(&format!("touch $WORK/hidden; echo '{}'", "\n".repeat(500))).await;
    let mut terminal = Terminal::open(&stanch, &MEND);
    terminal.spins(APPROVE).await;
    assert_says(&terminal.screen(), &["its start is off the screen"]);
    terminal.press("n\r").await;
    terminal.exits().await;
    assert_eq!(terminal.raw().matches("Undo  ").count(), 1);
}

#[tokio::test]
async fn with_no_terminal_it_prints_the_approval_and_exits() {
    let (mut stanch, _model) = mending().await;
    stanch.start().await;
    let asked = stanch.cli(&MEND).await;
    let id = &asked.stdout["Session ".len()..][..10];
    assert_says(&asked.stdout, &["  broken", "Proposed   echo ran", &format!("stanch approve {id}-1")]);
    assert!(asked.status == 3 && !asked.stdout.contains('\x1b') && asked.stderr.is_empty());

    let mut watcher = Terminal::open(&stanch, &["show", "--follow", &id[..5]]);
    watcher.shows("stanch reject").await;
    assert_eq!(stanch.cli(&["approve", &format!("{}-1", &id[..4])]).await.status, 0);
    let (status, screen) = watcher.exits().await;
    assert_says(&screen, &["alice: Mend it.", "  broken", "Approved by alice.", "fixed ·"]);
    assert_eq!((status, screen.contains(APPROVE)), (0, false));
}

#[tokio::test]
async fn json_is_events_alone_and_asks_nothing_even_in_a_terminal() {
    let (mut stanch, _model) = mending().await;
    stanch.start().await;
    let asked = stanch.cli(&[&MEND[..], &["--json"]].concat()).await;
    let events: Vec<Value> = asked.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let types: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!((asked.status, types), (3, vec!["progress", "tool_call", "tool_result", "tool_call", "confirm"]));
    assert_says(&asked.stderr, &[events[4]["approval"].as_str().unwrap()]);
    assert_eq!(Terminal::open(&stanch, &[&MEND[..], &["--json"]].concat()).exits().await.0, 3);
}

#[tokio::test]
async fn a_task_can_come_from_standard_input_as_an_editor_saved_it() {
    let (mut stanch, _model) =
        scripted(|_| |request: &Request| Reply::text(&format!("{:?}", request.last_text()))).await;
    stanch.start().await;
    let mut asking = stanch.command(&["ask"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    asking.stdin.take().unwrap().write_all("\u{feff}Why?\r\nAnd how?\r\n\r\n".as_bytes()).await.unwrap();
    assert_says(&finished(asking.wait_with_output().await.unwrap()).stdout, &[r#""alice asks: Why?\nAnd how?""#]);
}

#[tokio::test]
async fn ctrl_c_cancels_a_task_but_interrupts_no_change() {
    let (mut stanch, _model) = scripted(|_| |request: &Request| echo(request).after(Duration::from_secs(600))).await;
    stanch.start().await;
    let mut terminal = Terminal::open(&stanch, &MEND);
    terminal.spins("thinking").await;
    terminal.press(CTRL_C).await;
    assert_eq!(terminal.exits().await.0, 1);
    stanch.ends(&terminal.session(), "cancelled").await;

    let (stanch, _model) = mending_with(&gated(FIX)).await;
    let mut terminal = Terminal::open(&stanch, &MEND);
    terminal.answer(APPROVE, "y").await;
    begun(&stanch).await;
    for _ in 0..2 {
        terminal.press(CTRL_C).await;
        terminal.shows("runs to its end").await;
    }
    stanch.write("work/go", "");
    assert_says(&terminal.exits().await.1, &["The check passed"]);
    assert_eq!(runs(&stanch), 1);
}

#[tokio::test]
async fn each_mistake_gets_one_line() {
    let (mut stanch, model) = mending().await;
    stanch.config["hosts"][0]["match"] = json!(["web-1", "web-2", "db-1", "cache", "queue"]);
    stanch.start().await;
    let (long, modelless) = ("x".repeat(2001), started(broken()).await);
    for (on, arguments, status, words) in [
        (&stanch, &["--host", "web-1", "--plan"][..], 2, "`--plan` needs a task"),
        (&stanch, &["--host", "web-1"], 2, "give a task"),
        (&stanch, &["Why?"], 2, "say where"),
        (&stanch, &["--host", "wbe-1", "Why?"], 1, "wbe-1 is not under `hosts` in the config. The nearest: web-1, "),
        (&stanch, &["--host", "a b", "Why?"], 1, "`a b` is not the name of a host"),
        (&stanch, &["--host", "web-*", "Why?"], 2, "2 targets, which takes a team"),
        (&stanch, &["--team", "--host", "wbe-*", "Why?"], 1, "fits `wbe-*`. The nearest: web-"),
        (&stanch, &["--pod", "web-0", "Why?"], 2, "write NAMESPACE/NAME"),
        (&stanch, &["--pod", "shop/web-0", "Why?"], 1, "no `clusters`"),
        (&stanch, &["--host", "web-1", &long], 1, "the task has 2001 characters, and may have 2000"),
        (&stanch, &["--resume", "zzzz", "Why?"], 1, "no session's id starts with zzzz"),
        (&stanch, &["--host", "web-1", "--as", "vera", "Why?"], 1, "The role of vera may not start a task"),
        (&modelless, &["--host", "localhost", "Why?"], 1, "A task needs a model, and the config has no `model`."),
    ] {
        let asked = on.cli(&[&["ask"], arguments].concat()).await;
        assert_says(&asked.stderr, &[words]);
        assert_eq!((asked.status, asked.stderr.lines().count(), asked.stdout.as_str()), (status, 1, ""), "{words}");
    }
    assert!(model.requests().is_empty());
    for (on, arguments, words) in
        [(&stanch, "--plan", "needs a task"), (&modelless, "--host=localhost", "needs a model")]
    {
        let (status, screen) = Terminal::open(on, &["ask", arguments]).exits().await;
        assert!(status > 0 && screen.contains(words) && screen.lines().count() == 1, "{screen}");
    }
}
