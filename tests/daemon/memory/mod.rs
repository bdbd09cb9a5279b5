//! What stanch learns, and what it does with that.

mod keeping;
mod offers;
mod recall;
mod repeats;
mod teaching;

use serde_json::{Value, json};

use crate::{
    fixture::{CHECK, FIX, broken},
    model::{change, read},
    support::{
        daemon::Stanch,
        model::{Reply, Request, ScriptedModel},
        wait::until,
    },
};

const STALE: &str = "FATAL: the lock is held by process 4121, which is gone";
const CAUSE: &str = "A dead process left its lock behind.";

/// Not yet started. Its playbook only finds that the state is broken. The model reads the log for why, and mends a stale lock.
async fn learner() -> (Stanch, ScriptedModel) {
    learner_with(|_| None).await
}

/// Where `odd` gives a reply, that is the model's.
async fn learner_with(odd: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> (Stanch, ScriptedModel) {
    let mut stanch = broken();
    let playbook = json!({
        "name": "mend", "target": "host", "probes": {"state": "cat $WORK/state"},
        "findings": [{"when": "'broken' in probes.state.stdout", "say": "The state file says broken."}],
    });
    stanch.write("playbooks/mend.yaml", &playbook.to_string());
    let (look, fix) = (read(&stanch.expand("cat $WORK/log")), change(&stanch.expand(FIX), &stanch.expand(CHECK)));
    let model = ScriptedModel::start(move |request| {
        let quote = request.all_text().lines().rfind(|line| line.contains("FATAL: ")).map(String::from);
        let report = |cause| Reply::call("report", json!({"cause": cause, "confidence": "high", "evidence": [quote]}));
        odd(request).unwrap_or_else(|| {
            match (request.turn(), quote.as_ref().is_some_and(|line| line.contains("lock is held"))) {
                (0, _) => look.clone(),
                (1, true) => fix.clone(),
                (_, true) => report(CAUSE),
                (_, false) => report("Something else is wrong."),
            }
        })
    })
    .await;
    stanch.use_model(&model);
    stanch.config["hosts"][0]["match"] = json!(["localhost", "web-1", "web-2"]);
    stanch.config["limits"] = json!({"flap": "0s", "storm": {"window": "0s"}});
    stanch.config["people"]["otto"] = json!({"role": "operator"});
    (stanch, model)
}

fn alert_on(host: &str) -> Value {
    json!({"alertname": "Broken", "instance": format!("{host}:9100")})
}

/// Breaks it with one more line in its log, and returns the session.
async fn incident(stanch: &Stanch, host: &str, line: &str) -> String {
    stanch.resolve(alert_on(host)).await;
    stanch.routed().await;
    stanch.write("work/state", "broken\n");
    let noise: String =
        (0..30).map(|number| format!("served request {number} of the batch {}\n", fastrand::u16(..))).collect();
    stanch.write("work/log", &format!("{}{noise}{} {line}\n", stanch.read("work/log"), jiff::Timestamp::now()));
    stanch.fire(alert_on(host)).await
}

/// The same, approved and fixed.
async fn fixed(stanch: &Stanch, host: &str) -> String {
    let id = incident(stanch, host, &STALE.replace("4121", &fastrand::u16(100..).to_string())).await;
    stanch.approve(&id).await;
    stanch.ends(&id, "fixed").await;
    until("it to be learned", async || {
        memories(stanch, "kind=procedure").await.iter().any(|memory| memory["sessions"][0] == id).then_some(())
    })
    .await;
    id
}

async fn memories(stanch: &Stanch, query: &str) -> Vec<Value> {
    stanch.get(&format!("/api/memory?{query}")).await["items"].as_array().unwrap().clone()
}

async fn only(stanch: &Stanch, kind: &str) -> Value {
    let mut all = memories(stanch, &format!("kind={kind}")).await;
    assert_eq!(all.len(), 1, "{all:#?}");
    all.remove(0)
}

fn text(memory: &Value) -> &str {
    memory["text"].as_str().unwrap()
}

/// What the model was first told in the latest session.
fn last_brief(model: &ScriptedModel) -> String {
    model.requests().iter().rfind(|request| request.turn() == 0).unwrap().last_text()
}
