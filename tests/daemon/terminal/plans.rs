//! Tasks that are split into steps first.

use std::path::Path;

use serde_json::{Value, json};

use super::{APPROVE, echo, scripted};
use crate::{
    fixture::{CHECK, FIX, assert_says, runs},
    model::read,
    support::{
        agent::{due_calls, following, plan},
        browser::Browser,
        daemon::Stanch,
        model::{APIS, Reply, Request, ScriptedModel},
        terminal::Terminal,
    },
};

const PLANNED: [&str; 5] = ["ask", "--host", "localhost", "--plan", "Mend the state file."];
const CHAIN: [(&str, &[usize]); 3] = [("echo one", &[]), ("echo two", &[1]), ("echo three", &[2])];

async fn planning(steps: &[(&str, &[usize])]) -> (Stanch, ScriptedModel) {
    let (mut stanch, model) = scripted(|stanch| {
        let texts: Vec<_> = steps.iter().map(|(text, _)| stanch.expand(text)).collect();
        let plan = plan(&Vec::from_iter(texts.iter().zip(steps).map(|(text, (_, needs))| (text.as_str(), *needs))));
        move |request: &Request| following(&plan, request)
    })
    .await;
    stanch.start().await;
    (stanch, model)
}

fn mend() -> String {
    format!("{FIX} ?? {CHECK}")
}

#[tokio::test]
async fn a_plan_is_shown_and_stepped_through_and_accepting_it_approves_nothing() {
    let (stanch, model) = planning(&[("cat $WORK/state", &[]), (&mend(), &[1]), ("cat $WORK/runs", &[2])]).await;
    let mut terminal = Terminal::open(&stanch, &PLANNED);
    for words in
        ["The plan  with the playbook mend as a guide", "1. cat ", "2. echo ran", "(after 1; a change)", "3. cat "]
    {
        terminal.shows(words).await;
    }
    assert_says(
        &model.requests()[0].last_text(),
        &["Mend the state file.", "It reads: cat ", "For \"why is it slow?\""],
    );
    terminal.answer("Start?", "").await;
    terminal.shows("step 1/3: cat ").await;
    terminal.answer("Go on with step 2/3?", "a").await;
    terminal.shows(APPROVE).await;
    assert_eq!(runs(&stanch), 0);
    terminal.press("y\r").await;
    let (status, screen) = terminal.exits().await;
    assert_says(&screen, &["step 3/3: cat ", "  ran", "That is all.", "fixed · 3 of 3 steps done"]);
    assert_eq!((status, runs(&stanch), model.requests().len(), model.refusals().len()), (0, 1, 3 + 2, 0));
}

#[tokio::test]
async fn n_steps_take_at_most_n_plus_2_calls_on_each_api_however_the_model_makes_its_calls() {
    let texts: Vec<_> = (1..=8).map(|step| format!("echo {step}")).collect();
    let needs: Vec<_> = (0..8).map(|step| Vec::from_iter((step > 0).then_some(step))).collect();
    let (chained, independent) = (
        Vec::from_iter(texts.iter().zip(&needs).map(|(text, needs)| (text.as_str(), needs.as_slice()))),
        Vec::from_iter(texts.iter().map(|text| (text.as_str(), &[][..]))),
    );
    // The last makes one call in a turn, and never names its step.
    for (api, (steps, is_plain, calls)) in
        APIS.iter().zip([(&chained, false, 10), (&independent, false, 3), (&independent, true, 10)])
    {
        let (mut stanch, model) = scripted(|_| {
            let plan = plan(steps);
            move |request: &Request| match due_calls(request) {
                Some(calls) if is_plain => read(calls[0].1["command"].as_str().unwrap()),
                _ => following(&plan, request),
            }
        })
        .await;
        stanch.config["model"]["api"] = json!(api);
        stanch.start().await;
        let asked = stanch.cli(&PLANNED).await;
        assert_says(&asked.stdout, &["step 8/8: echo 8", "8 of 8 steps done"]);
        assert_eq!((asked.status, model.requests().len(), model.refusals()), (0, calls, vec![]), "{api}");
    }
}

#[tokio::test]
async fn independent_reads_run_side_by_side() {
    let (stanch, _model) = planning(&[("cat $WORK/a", &[]), ("cat $WORK/b", &[])]).await;
    let mut terminal = Terminal::open(&stanch, &PLANNED);
    let pipes = ["work/b", "work/a"].map(|name| stanch.path(name));
    pipes.iter().for_each(|pipe| rustix::fs::mkfifoat(rustix::fs::CWD, pipe, 0o600.into()).unwrap());
    terminal.answer("Start?", "").await;
    // The second ends while the first still waits.
    for (pipe, words) in pipes.iter().zip(["from b", "from a"]) {
        tokio::fs::write(pipe, words).await.unwrap();
        terminal.shows(words).await;
    }
    terminal.answer("Sum up?", "").await;
    assert_eq!(terminal.exits().await.0, 0);
}

#[tokio::test]
async fn a_step_is_retried_the_rest_reshaped_and_then_skipped() {
    let (mut stanch, model) = scripted(|stanch| {
        let first = plan(&[(&stanch.expand("cat $WORK/state"), &[]), ("echo old", &[1])]);
        let reshaped = plan(&[("echo new", &[]), ("echo never", &[1])]);
        move |request: &Request| following(if request.turn() == 0 { &first } else { &reshaped }, request)
    })
    .await;
    stanch.start().await;
    let mut terminal = Terminal::open(&stanch, &PLANNED[..3]);
    terminal.answer("localhost>", "--plan Look.").await;
    terminal.answer("Start?", "r").await;
    terminal.shows("No step has run yet").await;
    terminal.answer("Start?", "").await;
    terminal.shows("  broken").await;
    stanch.write("work/state", "different");
    terminal.answer("Go on with step 2/2?", "r").await;
    terminal.shows("  different").await;
    terminal.answer("Go on with step 2/2?", "Do something new instead").await;
    for words in ["(done)", "2. echo new", "3. echo never (after 2)"] {
        terminal.shows(words).await;
    }
    assert_says(
        &model.requests()[3].last_text(),
        &["alice says of the plan: Do something new instead", "Item 1, done"],
    );
    terminal.answer("Go on with step 2/3?", "").await;
    terminal.answer("Go on with step 3/3?", "s").await;
    terminal.shows("That is all.").await;
    terminal.shows("2 of 3 steps done, 1 skipped").await;
    assert!(!terminal.screen().contains("$ echo old") && !terminal.screen().contains("$ echo never"));
    assert_eq!(model.refusals(), Vec::<String>::new());
}

#[tokio::test]
async fn a_failed_change_can_be_tried_again_and_what_needs_it_does_not_run() {
    let (stanch, _model) =
        planning(&[("echo ran >> $WORK/runs; false ?? true", &[]), ("echo dependent", &[1]), ("echo free", &[])]).await;
    let mut terminal = Terminal::open(&stanch, &PLANNED);
    terminal.answer("Start?", "").await;
    for (run, reply) in [(1, "retry 1"), (2, "a")] {
        terminal.answer(APPROVE, "y").await;
        terminal.shows("step 1/3 failed").await;
        assert_eq!(runs(&stanch), run);
        terminal.answer("Go on with step 3/3?", reply).await;
    }
    let (status, screen) = terminal.exits().await;
    assert_says(&screen, &["$ echo free", "Skipped step 2/3", "1 of 3 steps done, 1 failed, 1 skipped"]);
    assert!(status == 1 && !screen.contains("$ echo dependent"));
}

#[tokio::test]
async fn a_no_ends_the_plan_whether_to_it_or_to_its_change() {
    for (replies, words, requests) in
        [(&["n"][..], "cancelled · 0 of 2", 1), (&["", "n"], "since alice rejected its change", 2)]
    {
        let (stanch, model) = planning(&[(&mend(), &[]), ("echo later", &[])]).await;
        let mut terminal = Terminal::open(&stanch, &PLANNED);
        for (prompt, reply) in ["Start?", APPROVE].iter().zip(replies) {
            terminal.answer(prompt, reply).await;
        }
        let (status, screen) = terminal.exits().await;
        assert_says(&screen, &[words]);
        assert_eq!((status, runs(&stanch), model.requests().len()), (1, 0, requests));
    }
}

#[tokio::test]
async fn a_bad_plan_gets_one_repair_and_then_the_task_runs_unplanned() {
    let too_long = plan(&[("echo", &[][..]); 13]);
    for (bad, why) in [
        (Reply::raw_call("plan", "{\"steps\": ["), "not JSON"),
        (plan(&[("a", &[2]), ("b", &[1])]), "go in a circle"),
        (too_long, "13 steps, and may have 12"),
        (read("echo too early"), "did not call `plan`"),
        (Reply::text("I would rather not."), "did not call `plan`"),
    ] {
        for is_repaired in [true, false] {
            let (stanch, model) = scripted(|_| {
                let bad = bad.clone();
                move |request: &Request| match request.turn() {
                    1.. if is_repaired => following(&plan(&CHAIN), request),
                    0 | 1 => bad.clone(),
                    2 => read("echo unplanned"),
                    _ => Reply::text("That is all."),
                }
            })
            .await;
            let asked = stanch.cli(&PLANNED).await;
            assert_says(&model.requests()[1].last_text(), &[why]);
            let sequel =
                if is_repaired { ["step 3/3", "3 of 3"] } else { ["so the task goes on unplanned", "  unplanned"] };
            assert_says(&asked.stdout, &[why, sequel[0], sequel[1], "That is all."]);
            assert!(asked.status == 0 && model.refusals().is_empty() && !asked.stdout.contains("\n  too early"));
        }
    }
}

#[tokio::test]
async fn nothing_runs_ahead_of_its_turn() {
    let (mut stanch, _model) = scripted(|stanch| {
        let call =
            |item: Value| ("ssh_execute", json!({"command": "echo AHEAD | tr A-Z a-z", "reason": "x", "item": item}));
        let written = json!({"steps": [{"do": "echo one"}, {"do": "echo two", "needs": [1]}]});
        let fix = crate::model::change(&stanch.expand(FIX), "true");
        move |request: &Request| match request.turn() {
            0 => Reply::calls(vec![("plan", written.clone()), call(Value::Null)]),
            1 => Reply::calls([due_calls(request).unwrap(), vec![call(2.into())]].concat()),
            2 => fix.clone(),
            _ => echo(request),
        }
    })
    .await;
    stanch.start().await;
    let mut terminal = Terminal::open(&stanch, &PLANNED);
    terminal.answer("Start?", "").await;
    terminal.answer("Go on with step 2/2?", "skip").await;
    let screen = terminal.exits().await.1;
    assert_says(&screen, &["is not due yet", "the rest of the plan was skipped"]);
    assert!(!screen.contains("  ahead") && !screen.contains(APPROVE), "{screen}");
}

#[tokio::test]
async fn a_follow_up_can_ask_for_a_plan() {
    let (stanch, model) = scripted(|_| |request: &Request| following(&plan(&CHAIN), request)).await;
    let id = stanch.cli(&["ask", "Hello."]).await.stdout["Session ".len()..][..10].to_owned();
    assert!(!model.requests()[0].tool_names().contains(&"plan".into()));
    assert_says(&stanch.cli(&["ask", "--resume", &id, "--plan", "Count."]).await.stdout, &["3 of 3 steps done"]);
    assert_says(&model.requests()[1].all_text(), &["Hello.", "That is all.", "Count."]);
    let after = stanch.cli(&["ask", "--resume", &id, "Thanks."]).await.stdout;
    assert!(after.contains("That is all.") && !after.contains("step") && model.refusals().is_empty(), "{after}");
}

/// The model takes these turns after its plan, and the person gives these replies to its changes.
async fn played(steps: &[(&str, &[usize])], turns: Vec<Reply>, replies: &[&str]) -> (i32, String) {
    let mut stanch = crate::fixture::broken();
    let model = ScriptedModel::turns([vec![plan(steps)], turns].concat()).await;
    stanch.use_model(&model);
    let mut terminal = Terminal::open(&stanch, &PLANNED);
    terminal.answer("Start?", "a").await;
    for reply in replies {
        terminal.answer(APPROVE, reply).await;
    }
    let ended = terminal.exits().await;
    assert_eq!(model.refusals(), Vec::<String>::new());
    ended
}

/// A change whose check passes only after it.
fn touch(folder: &Path, name: &str, item: usize) -> (&'static str, Value) {
    let file = folder.join(name);
    let (command, verify) = (format!("touch {}", file.display()), format!("test -e {}", file.display()));
    ("ssh_execute", json!({"command": command, "verify": verify, "reason": "As planned", "item": item}))
}

const TWO_CHANGES: [(&str, &[usize]); 2] = [("Back up ?? ", &[]), ("Replace ?? ", &[1])];

#[tokio::test]
async fn a_step_that_is_to_change_something_is_done_only_by_its_changes() {
    let folder = tempfile::tempdir().unwrap();
    let touch = |name, item| touch(folder.path(), name, item);
    let (once, words) = (|call| Reply::calls(vec![call]), Reply::text("No."));
    let both = Reply::calls(vec![touch("a", 1), touch("b", 1)]);
    let mut unchecked = touch("a", 1);
    unchecked.1.as_object_mut().unwrap().remove("verify");
    for (turns, replies, ending) in [
        (vec![both.clone(), words.clone()], &["y"][..], "not fixed · 0 of 2 steps done"),
        (vec![once(unchecked), once(touch("c", 2))], &["y", "y"], "unverified · 2 of 2 steps done"),
        (vec![read("echo looked"), once(touch("a", 1)), once(touch("c", 2))], &["y", "y"], "fixed · 2 of 2 steps done"),
        (vec![both, once(touch("b", 1)), once(touch("c", 2))], &["y", "y", "y"], "fixed · 2 of 2 steps done"),
        (vec![once(touch("a", 0)), once(touch("c", 1))], &["y", "y"], "fixed · 2 of 2 steps done"),
        (vec![read("echo looked"), words.clone()], &[], "answered · 0 of 2 steps done, 2 skipped"),
        (vec![once(touch("a", 1)), words], &["too slow"], "rejected · 0 of 2 steps done, 2 skipped"),
    ] {
        assert_says(&played(&TWO_CHANGES, turns, replies).await.1, &[ending]);
        ["a", "b", "c"].iter().for_each(|name| drop(std::fs::remove_file(folder.path().join(name))));
    }
}

#[tokio::test]
async fn a_plan_that_is_half_done_is_no_success() {
    let (folder, dead) = (tempfile::tempdir().unwrap(), Reply::error(401, "invalid_api_key", "No such key"));
    let (status, screen) =
        played(&TWO_CHANGES, vec![Reply::calls(vec![touch(folder.path(), "a", 1)]), dead.clone()], &["y"]).await;
    assert!(status == 1 && screen.contains("not fixed · 1 of 2 steps done"), "{screen}");
    let (status, screen) = played(&CHAIN, vec![crate::model::report("A guess."), dead], &[]).await;
    assert!(status == 1 && screen.contains("failed · 0 of 3"), "{screen}");
}

#[tokio::test]
async fn a_model_that_keeps_to_an_old_step_fails_the_new_one() {
    let old =
        |number| Reply::call("ssh_execute", json!({"command": format!("echo {number}"), "reason": "x", "item": 1}));
    let (_, screen) = played(&CHAIN, (1..=3).map(old).collect(), &[]).await;
    assert_says(&screen, &["1 of 3 steps done, 1 failed, 1 skipped · 5 rounds"]);
}

async fn paused(stanch: &Stanch) -> String {
    let body = json!({"target": "host/localhost", "plan": "stepwise", "query": "Count."}).to_string();
    let id = stanch.post_as(&stanch.token("alice"), "/api/sessions", body).await.1["id"].as_str().unwrap().to_owned();
    stanch.wait_for(&id, "waiting").await;
    id
}

#[tokio::test]
async fn a_plan_survives_a_restart_answers_a_question_and_takes_no_stale_word() {
    let (mut stanch, model) = planning(&CHAIN).await;
    let id = paused(&stanch).await;
    let steer = async |stanch: &Stanch, person, pause: u32| {
        stanch
            .post_as(&stanch.token(person), &format!("/api/sessions/{id}/plan?pause={pause}"), r#"{"do": "go_on"}"#)
            .await
            .0
    };
    assert_eq!([steer(&stanch, "vera", 1).await, steer(&stanch, "alice", 1).await], [403, 200]);
    stanch.wait_for(&id, "waiting").await;
    assert_eq!(steer(&stanch, "alice", 1).await, 409);
    stanch.kill_9().await;
    stanch.start().await;
    let unseen = stanch.cli(&["ask", "--resume", &id, "Is it safe?"]).await;
    assert_says(&unseen.stdout, &["That is all.", "Its plan waits"]);
    assert_eq!(unseen.status, 3);

    let mut terminal = Terminal::open(&stanch, &["ask", "--resume", &id]);
    terminal.answer("Go on with step 2/3?", "all").await;
    terminal.shows("3 of 3 steps done").await;
    assert_eq!((model.requests().len(), model.refusals().len()), (3 + 2 + 1, 0));
    assert_says(&stanch.cli(&["show", &id]).await.stdout, &["2. echo two (after 1)", "step 3/3", "3 of 3 steps done"]);
}

#[tokio::test]
async fn a_plan_that_nobody_answers_expires() {
    let (mut stanch, _model) = planning(&CHAIN).await;
    stanch.config["defaults"]["expiry"] = "1s".into();
    stanch.reload().await;
    let mut terminal = Terminal::open(&stanch, &PLANNED);
    assert_says(&terminal.exits().await.1, &["the plan has expired", "expired · 0 of 3"]);
}

#[tokio::test]
async fn a_plan_ends_at_the_limit_of_rounds() {
    let (mut stanch, model) = planning(&CHAIN).await;
    stanch.config["limits"] = json!({"rounds": 3});
    stanch.reload().await;
    assert_says(&stanch.cli(&PLANNED).await.stdout, &["`limits.rounds`", "1 of 3 steps done, 2 skipped"]);
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn in_the_lab_the_console_shows_a_plan_and_steers_it() {
    let (stanch, _model) = planning(&[("echo '<b>one</b>'", &[]), ("echo two", &[1])]).await;
    let browser = Browser::signed_in(&stanch, "alice").await;
    browser.click("#new-task").await;
    browser.type_in("#task textarea", "Count.").await;
    browser.click("#task [name=plan]").await;
    browser.click("#task button").await;
    browser.shows("#progress", "1. echo '<b>one</b>'").await;
    browser.click("#progress form:has([value=go_on]) button").await;
    browser.shows("#timeline", "step 1/2").await;
    browser.click("#progress form:has([value=skip_rest]) button").await;
    browser.shows("#conclusion", "1 of 2 steps done, 1 skipped").await;
    assert_eq!(browser.complaints().await, json!([]));
}

#[tokio::test]
async fn a_retry_or_advice_can_still_end_as_fixed() {
    let folder = tempfile::tempdir().unwrap();
    let once = |name, item| Reply::calls(vec![touch(folder.path(), name, item)]);
    let failing =
        Reply::call("ssh_execute", json!({"command": "mkdir /dev/null/a", "reason": "As planned", "item": 1}));
    let another_way = plan(&[("Try another way ?? ", &[])]);
    for (turns, steer, approvals) in [
        (vec![once("a", 1), Reply::text("It is in place.")], "r", 0),
        (vec![failing, another_way, once("b", 2)], "try another way", 1),
    ] {
        let mut stanch = crate::fixture::broken();
        let model = ScriptedModel::turns([vec![plan(&[("Make it ?? ", &[])])], turns].concat()).await;
        stanch.use_model(&model);
        let mut terminal = Terminal::open(&stanch, &PLANNED);
        terminal.answer("Start?", "y").await;
        terminal.answer(APPROVE, "y").await;
        terminal.answer("Sum up?", steer).await;
        for _ in 0..approvals {
            terminal.answer("Go on with step 2/2?", "a").await;
            terminal.answer(APPROVE, "y").await;
        }
        let (status, screen) = terminal.exits().await;
        assert_eq!(status, 0, "{screen}");
    }
}
