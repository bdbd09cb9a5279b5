//! Each real fault that has a fix is made twice, and then each other cause of the same alert.

use serde_json::{Value, json};

use crate::{
    fault::{Draw, Fault},
    support::{
        daemon::Stanch,
        model::{Reply, Request, ScriptedModel},
        wait::until,
    },
    trial::{self, Lab},
};

/// Its runs before the one that must need no model. Three also earn an offer.
const RUNS: usize = 3;

/// It proposes what the playbook's finding suggests, so every first time takes a call.
fn agreeable(request: &Request) -> Reply {
    match request.last_text().split_once("It suggests the remedy ").filter(|_| request.turn() == 0) {
        Some((_, rest)) => {
            Reply::call("run_remedy", json!({"name": rest.split('.').next(), "reason": "The finding fits."}))
        }
        None => Reply::text("I have nothing to add."),
    }
}

struct Rig {
    stanch: Option<Stanch>,
    model: ScriptedModel,
    lab: Option<Lab>,
}

impl Rig {
    /// On a fresh host, or in the same namespace once it is emptied; with the same store. Returns who proposed what ran.
    async fn suffer(&mut self, fault: &Fault, mut draw: Draw) -> (Vec<Value>, usize, bool) {
        let (mut stanch, lab) = trial::set_up_again(fault, self.stanch.take().zip(self.lab.take())).await;
        stanch.use_model(&self.model);
        (stanch.config["memory"], stanch.config["limits"]) = (json!({"summaries": false}), json!({"flap": "0s"}));
        stanch.start().await;
        let (calls, labels) = (self.model.requests().len(), lab.make(fault, &mut draw).await);
        let id = stanch.fire(labels.clone()).await;
        let (session, _) = trial::approve_everything(&stanch, &id).await;
        let proposals = session["events"]
            .as_array()
            .unwrap()
            .rsplit(|event| event["type"] == "reopened")
            .next()
            .unwrap()
            .iter()
            .filter(|event| event["type"] == "proposed");
        let is_fixed = session["outcome"] == "fixed" && lab.is_gone(fault, &draw).await == Some(true);
        if crate::setting("VERBOSE").is_some() {
            println!("{}", stanch.cli(&["show", &id]).await.stdout);
        }
        stanch.resolve(labels).await;
        stanch.routed().await;
        until("it to be learned", async || {
            stanch.get("/api/memory").await["items"][0]["sessions"].as_array()?.contains(&json!(id)).then_some(())
        })
        .await;
        let result =
            (proposals.map(|event| event["by"].clone()).collect(), self.model.requests().len() - calls, is_fixed);
        (self.stanch, self.lab) = (Some(stanch), Some(lab));
        result
    }

    /// Whether `check` passes with the offer's files, which are then taken away again.
    async fn offer(&self) -> Result<(), String> {
        let stanch = self.stanch.as_ref().unwrap();
        let id =
            stanch.get("/api/memory?kind=procedure").await["items"][0]["id"].as_str().unwrap_or_default().to_owned();
        let mut complaints = String::new();
        for part in ["playbook", "rule"] {
            let printed = stanch.cli(&["memory", "offer", &id, part]).await;
            std::fs::write(stanch.path(&format!("{part}s/earned.yaml")), printed.stdout).unwrap();
            complaints += &printed.stderr;
        }
        complaints += &stanch.cli(&["check"]).await.stderr;
        ["playbooks", "rules"]
            .iter()
            .for_each(|folder| std::fs::remove_file(stanch.path(&format!("{folder}/earned.yaml"))).unwrap());
        if complaints.is_empty() { Ok(()) } else { Err(complaints) }
    }
}

/// Prints a line, and returns what fell short.
pub async fn run(fault: &Fault, others: &[&Fault], seed: u64) -> Vec<String> {
    let (mut rig, mut shortfalls) =
        (Rig { stanch: None, model: ScriptedModel::start(agreeable).await, lab: None }, Vec::new());
    let mut calls = Vec::new();
    for run in 0..RUNS {
        let (_, used, is_fixed) = rig.suffer(fault, Draw::new(fault, seed).with_other_sizes(run)).await;
        calls.push(used);
        if !is_fixed || (run > 0 && used > 0) {
            shortfalls.push(format!("{}: run {} took {used} calls, and fixed: {is_fixed}", fault.name, run + 1));
        }
    }
    let offer = rig.offer().await;
    shortfalls.extend(offer.clone().err().map(|why| format!("{}: {why}", fault.name)));
    for other in others {
        // With the first one's names, so that it is the very same alert.
        if rig.suffer(other, Draw::new(fault, seed)).await.0.contains(&json!("memory")) {
            shortfalls.push(format!("{} got the fix of {}", other.name, fault.name));
        }
    }
    println!("{:56} calls {calls:?}  offer {}  other causes {}", fault.name, offer.is_ok(), others.len());
    shortfalls
}
