//! Listing, changing and bounding memory.

use reqwest::Method;
use serde_json::json;

use super::{STALE, fixed, incident, last_brief, learner, memories, only, text};
use crate::{
    console::ask,
    fixture::{alert, assert_says, broken, started},
    support::wait::until,
};

#[tokio::test]
async fn with_no_model_findings_and_outcomes_serve_and_each_is_learned_once() {
    let mut stanch = started(broken()).await;
    for times in 1..=10 {
        let id = incident(&stanch, "localhost", STALE).await;
        until("the next change", async || (stanch.approval(&id).await == format!("{id}-{times}")).then_some(())).await;
        stanch.approve(&id).await;
        stanch.wait_for(&id, "done").await;
        if times % 3 == 0 {
            stanch.kill_9().await;
            stanch.start().await;
        }
        assert_eq!(
            [&only(&stanch, "experience").await["times"], &only(&stanch, "procedure").await["successes"]],
            [times; 2]
        );
    }
    assert_says(
        text(&only(&stanch, "experience").await),
        &["Broken on localhost. The state file says broken. Fixed by `echo ran"],
    );
    assert_eq!(
        only(&stanch, "procedure").await["has_an_offer"],
        false,
        "a fix that is needed again at once has not held"
    );
    let id = stanch.fire(alert()).await;
    assert_says(&stanch.cli(&["show", &id]).await.stdout, &["Seen       9 times before"]);
}

#[tokio::test]
async fn a_person_lists_searches_corrects_forgets_and_exports() {
    let (mut stanch, model) = learner().await;
    stanch.start().await;
    let memory = async |arguments: &[&str]| stanch.cli(&[&["memory"], arguments].concat()).await;
    assert_says(&memory(&[]).await.stdout, &["Nothing is remembered yet."]);
    let session = fixed(&stanch, "web-1").await;
    assert_says(
        &memory(&["add", "--target", "web-2", "订单库的慢查询日志在 [here](http://x.example)"]).await.stdout,
        &["Remembered as", "(web-2)"],
    );
    assert_says(&memory(&[]).await.stdout, &["experience", "procedure", "fact", "web-1"]);
    assert_says(&memory(&["search", "哪里看慢查询"]).await.stdout, &["订单库"]);
    assert_says(&memory(&["search", "office", "printer"]).await.stdout, &["Nothing is close."]);
    assert_says(&memory(&["export"]).await.stdout, &["## web-1\n\n- **Experience** Broken", "\\[here\\](http\\://x"]);

    let procedure = only(&stanch, "procedure").await["id"].as_str().unwrap()[..4].to_owned();
    assert_says(&memory(&["show", &procedure]).await.stdout, &["It worked 1 time", &session]);
    assert_says(&memory(&["correct", &procedure, "Run `touch /tmp/other` instead"]).await.stdout, &["Corrected"]);
    let (before, id) = (model.requests().len(), incident(&stanch, "web-1", STALE).await);
    stanch.approval(&id).await;
    assert!(model.requests().len() > before, "a corrected procedure is only a note");

    let experience = only(&stanch, "experience").await["id"].as_str().unwrap().to_owned();
    for (arguments, words) in [
        (&["forget", &experience, "--as", "vera"][..], "may not change memory"),
        (&["add", " ", "--as", "otto"], "Say what is to be remembered"),
        (&["add", &"x".repeat(601)], "may have 600 characters"),
        (&["add", "--target", "wbe-1", "x"], "The nearest: web-1"),
        (&["show", "../alerts"], "There is no memory"),
        (&["offer", &procedure], "3 approved and verified runs"),
    ] {
        assert_says(&memory(arguments).await.stderr, &[words]);
    }
    assert_says(&memory(&["forget", &experience]).await.stdout, &["Forgot"]);
    memory(&["right", &session]).await;
    assert!(memories(&stanch, "kind=experience").await.is_empty(), "its old session does not bring it back");
    assert_says(
        &stanch.cli(&["audit"]).await.stdout,
        &[&format!("forgot the memory {experience}"), "corrected the memory"],
    );
    let first = stanch.get("/api/memory?limit=1").await;
    let second = stanch.get(&format!("/api/memory?limit=1&after={}", first["next"].as_str().unwrap())).await;
    assert!(first["items"] != second["items"] && second["next"].is_null() && second["total"] == 2);

    memory(&["wrong", &session, "it was the backup"]).await;
    memory(&["wrong", &session, "--as", "bob"]).await;
    assert_says(text(&only(&stanch, "experience").await), &["alice says: it was the backup."]);
    memory(&["correct", &experience, "It is NFS."]).await;
    memory(&["wrong", &session, "no, the mount", "--as", "bob"]).await;
    assert_eq!(text(&only(&stanch, "experience").await), "It is NFS. bob says: no, the mount.");
    memory(&["add", "Note: one"]).await;
    assert_says(&memory(&["add", "note: two"]).await.stdout, &["It took the place of: Note: one"]);
}

#[tokio::test]
async fn deleting_a_session_deletes_what_was_learned_only_from_it() {
    let (mut stanch, _model) = learner().await;
    stanch.start().await;
    let (first, second) = (fixed(&stanch, "web-1").await, fixed(&stanch, "web-1").await);
    for (id, text) in [(&first, "owner: the old team"), (&second, "owner: the new team")] {
        let teaching = json!({"say": "remember", "text": text}).to_string();
        assert_eq!(stanch.post_as(&stanch.token("otto"), &format!("/api/sessions/{id}/teach"), teaching).await.0, 200);
    }
    stanch.cli(&["memory", "wrong", &second, "a private remark"]).await;
    assert_eq!(text(&only(&stanch, "fact").await), "owner: the new team");
    assert_eq!(ask(&stanch, "alice", Method::DELETE, &format!("/api/sessions/{second}")).await.0, 200);
    let left = json!(memories(&stanch, "").await).to_string();
    assert!(left.contains("the old team") && !left.contains("private") && !left.contains(&second), "{left}");
    assert_eq!(only(&stanch, "experience").await["times"], 1);
    assert_eq!(ask(&stanch, "alice", Method::DELETE, &format!("/api/sessions/{first}")).await.0, 200);
    assert_eq!(json!(memories(&stanch, "").await), json!([]));
}

#[tokio::test]
async fn deleting_a_session_takes_its_words_out_of_the_repeats_that_copied_them() {
    let (mut stanch, _model) = learner().await;
    stanch.start().await;
    let first = fixed(&stanch, "web-1").await;
    fixed(&stanch, "web-1").await;
    assert_eq!(ask(&stanch, "alice", Method::DELETE, &format!("/api/sessions/{first}")).await.0, 200);
    let left = memories(&stanch, "").await;
    assert!(left.len() == 1 && !text(&left[0]).contains(super::CAUSE), "{left:?}");
}

#[tokio::test]
async fn memory_outlasts_pruning_and_the_least_useful_goes_first() {
    let (mut stanch, _model) = learner().await;
    stanch.config["memory"] = json!({"size": 4});
    stanch.start().await;
    stanch.cli(&["memory", "add", "The oldest, but a person's."]).await;
    let id = fixed(&stanch, "web-1").await;
    for cause in ["no route", "no disk", "no luck"] {
        let labels = json!({"alertname": "Broken", "instance": "web-2", "name": cause});
        stanch.write("work/state", "broken");
        stanch.write("work/log", &format!("FATAL: {cause}"));
        stanch.ends(&stanch.fire(labels).await, "diagnosed").await;
    }
    let kept = memories(&stanch, "").await;
    assert_eq!(
        Vec::from_iter(kept.iter().map(|memory| memory["target"].as_str())),
        [Some("host/web-2"), Some("host/web-1"), Some("host/web-1"), None]
    );
    stanch.config["prune"] = json!({"cron": "* * * * * *", "sessions": "0s"});
    stanch.reload().await;
    until("the pruning", async || {
        (stanch.get_as(&stanch.token("alice"), &format!("/api/sessions/{id}")).await.0 == 404).then_some(())
    })
    .await;
    assert_eq!(memories(&stanch, "").await, kept);
}

#[tokio::test]
async fn with_a_size_of_zero_nothing_is_learned_or_recalled() {
    let (mut stanch, model) = learner().await;
    stanch.start().await;
    fixed(&stanch, "web-1").await;
    stanch.config["memory"] = json!({"size": 0, "summaries_after": "0s"});
    stanch.reload().await;
    let id = incident(&stanch, "web-1", STALE).await;
    stanch.approve(&id).await;
    stanch.ends(&id, "fixed").await;
    assert!(!last_brief(&model).contains("From memory") && only(&stanch, "experience").await["times"] == 1);
    assert_says(&stanch.cli(&["memory", "right", &id]).await.stderr, &["turned off"]);
}
