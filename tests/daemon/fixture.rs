//! A small fault on this machine: a file that says "broken", and a remedy that counts its runs.

use serde_json::{Value, json};

use crate::support::{
    daemon::Stanch,
    slack::{FakeSlack, Message},
    wait::until,
};

pub const FIX: &str = "echo ran >> $WORK/runs && echo ok > $WORK/state";
pub const CHECK: &str = "grep -qx ok $WORK/state";

pub fn alert() -> Value {
    json!({"alertname": "Broken", "instance": "localhost:9100"})
}

/// `remedy` and `rule` add to, or replace, the usual keys.
pub fn broken_with(remedy: Value, rule: Value) -> Stanch {
    let merged = |mut base: Value, more: Value| {
        base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        base
    };
    let stanch = Stanch::new();
    stanch.write("work/state", "broken\n");
    let playbook = json!({
        "name": "mend", "target": "host", "prompt": "Mend the state file.",
        "probes": {"state": "cat $WORK/state"},
        "findings": [{"when": "'broken' in probes.state.stdout", "say": "The state file says broken.", "remedy": "mend"}],
        "remedies": {"mend": merged(json!({"run": FIX, "verify": CHECK, "settle": "1s"}), remedy)},
    });
    stanch.write("playbooks/mend.yaml", &playbook.to_string());
    let rule = merged(json!({"name": "mend", "match": ["alertname=Broken"], "playbook": "mend"}), rule);
    stanch.write("rules/mend.yaml", &json!({"rules": [rule]}).to_string());
    stanch
}

pub fn broken() -> Stanch {
    broken_with(json!({}), json!({}))
}

pub async fn started(mut stanch: Stanch) -> Stanch {
    stanch.start().await;
    stanch
}

pub fn runs(stanch: &Stanch) -> usize {
    stanch.read("work/runs").lines().count()
}

/// A command that says when it has begun, and goes on once the test writes `work/go`.
pub fn gated(then: &str) -> String {
    format!("touch $WORK/begun; while [ -d $WORK ] && [ ! -e $WORK/go ]; do sleep 0.05; done; {then}")
}

pub async fn begun(stanch: &Stanch) {
    until("the change to begin", async || stanch.path("work/begun").exists().then_some(())).await;
}

/// A session's own message, once it says `words`.
pub async fn card_saying(slack: &FakeSlack, words: &str) -> Message {
    let says = |message: &Message| message.thread_ts.is_none() && message.all_text().contains(words);
    until(&format!("a message saying {words:?}"), async || slack.messages().into_iter().find(says)).await
}

pub async fn thread_saying(slack: &FakeSlack, words: &str) -> Message {
    let says = |message: &Message| message.thread_ts.is_some() && message.all_text().contains(words);
    until(&format!("a reply saying {words:?}"), async || slack.messages().into_iter().find(says)).await
}

#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}
