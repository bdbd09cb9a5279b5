//! With no daemon, `ask` runs the engine itself.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{APPROVE, MEND, echo, mending, mending_with, scripted};
use crate::{
    fixture::{FIX, alert, assert_says, begun, gated, runs},
    support::{model::Request, terminal::Terminal},
};

#[tokio::test]
async fn its_work_is_in_the_daemons_store_and_audit() {
    let (mut stanch, _model) = mending().await;
    let waiting = stanch.cli(&MEND).await;
    let id = &waiting.stdout["Session ".len()..][..10];
    assert_says(&waiting.stdout, &[&format!("{id}-1 waits"), &format!("stanch ask --resume {id}")]);
    assert_eq!(waiting.status, 3);
    assert_says(&stanch.cli(&[&MEND[..], &["--detach"]].concat()).await.stderr, &["none runs"]);

    let mut terminal = Terminal::open(&stanch, &["ask", "--resume", &format!("{}-1", &id[..4])]);
    terminal.answer(APPROVE, "y").await;
    terminal.answer("localhost>", "/new").await;
    terminal.answer("localhost>", "Again.").await;
    terminal.answer(APPROVE, "n").await;
    terminal.answer("localhost>", "q").await;
    assert_eq!((terminal.exits().await.0, runs(&stanch)), (0, 1));
    stanch.start().await;
    stanch.ends(id, "fixed").await;
    assert_says(&stanch.cli(&["audit", "--session", &id[..4]]).await.stdout, &["asked", "approved", "ran", "alice"]);
}

#[tokio::test]
async fn a_task_that_loses_its_terminal_is_not_left_for_a_later_daemon() {
    let (mut stanch, _model) = mending().await;
    let mut terminal = Terminal::open(&stanch, &MEND);
    terminal.shows(APPROVE).await;
    kill_process(Pid::from_raw(terminal.child.id().unwrap().cast_signed()).unwrap(), Signal::TERM).unwrap();
    assert_eq!(terminal.exits().await.0, 1);
    stanch.start().await;
    stanch.ends(&terminal.session(), "cancelled").await;
}

#[tokio::test]
async fn a_pause_holds() {
    let (mut stanch, _model) = mending().await;
    stanch.start().await;
    assert_eq!(stanch.cli(&["pause", "--reason", "a freeze"]).await.status, 0);
    stanch.kill_9().await;
    let mut terminal = Terminal::open(&stanch, &MEND);
    terminal.answer(APPROVE, "y").await;
    let (status, screen) = terminal.exits().await;
    assert_says(&screen, &["The change is held", "a freeze"]);
    assert_eq!((status, runs(&stanch)), (3, 0));
}

#[tokio::test]
async fn it_leaves_the_daemons_other_work_alone() {
    let (mut stanch, _model) = scripted(|_| echo as fn(&Request) -> _).await;
    let model = stanch.config.as_object_mut().unwrap().remove("model").unwrap();
    stanch.start().await;
    stanch.cli(&["pause", "--for", "1h"]).await;
    let id = stanch.fire(alert()).await;
    stanch.approve(&id).await;
    stanch.kill_9().await;
    stanch.config["model"] = model;
    // Were it resumed, the approved change would be called off for this.
    stanch.config["hosts"][0]["match"] = json!(["other"]);
    stanch.write_config();
    assert_eq!(stanch.cli(&["ask", "Why?"]).await.status, 0);
    stanch.config["hosts"][0]["match"] = json!(["localhost"]);
    stanch.start().await;
    stanch.cli(&["resume"]).await;
    stanch.ends(&id, "fixed").await;
}

#[tokio::test]
async fn a_daemon_that_starts_takes_the_store_and_the_session() {
    let (mut stanch, _model) = mending().await;
    let mut terminal = Terminal::open(&stanch, &MEND);
    terminal.shows(APPROVE).await;
    assert_says(&stanch.cli(&MEND).await.stderr, &["another `stanch ask` has the store"]);
    let taken = std::net::TcpListener::bind(stanch.config["listen"].as_str().unwrap()).unwrap();
    assert_says(&stanch.cli(&["serve"]).await.stderr, &["cannot listen"]);
    drop(taken);
    kill_process(Pid::from_raw(terminal.child.id().unwrap().cast_signed()).unwrap(), Signal::TSTP).unwrap();
    stanch.start().await;
    terminal.shows("takes this session over").await;
    terminal.answer(APPROVE, "y").await;
    assert_eq!((terminal.exits().await.0, runs(&stanch)), (0, 1));
    stanch.ends(&terminal.session(), "fixed").await;
}

#[tokio::test]
async fn a_hangup_waits_for_a_running_change_and_its_check() {
    let (mut stanch, _model) = mending_with(&gated(FIX)).await;
    let mut terminal = Terminal::open(&stanch, &MEND);
    terminal.answer(APPROVE, "y").await;
    begun(&stanch).await;
    kill_process(Pid::from_raw(terminal.child.id().unwrap().cast_signed()).unwrap(), Signal::HUP).unwrap();
    stanch.write("work/go", "");
    terminal.exits().await;
    // A check that was left to the daemon would now fail.
    stanch.write("work/state", "broken again");
    stanch.start().await;
    stanch.ends(&terminal.session(), "fixed").await;
}
