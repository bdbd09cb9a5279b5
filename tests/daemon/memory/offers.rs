//! A fix that keeps working becomes a playbook and a rule.

use serde_json::json;

use super::{STALE, fixed, incident, learner, only};
use crate::{
    fixture::{CHECK, FIX, assert_says, broken, runs},
    support::daemon::Stanch,
};

/// Saves both files, and reloads.
async fn adopt(stanch: &Stanch) -> String {
    let id = only(stanch, "procedure").await["id"].as_str().unwrap().to_owned();
    for part in ["playbook", "rule"] {
        let printed = stanch.cli(&["memory", "offer", &id, part]).await;
        assert_eq!(printed.status, 0, "{}", printed.stderr);
        stanch.write(&format!("{part}s/z-earned.yaml"), &printed.stdout);
    }
    let checked = stanch.cli(&["check"]).await;
    assert!(checked.status == 0 && !checked.stdout.contains("warning"), "{}{}", checked.stdout, checked.stderr);
    assert_says(&stanch.reload().await, &["reloaded"]);
    stanch.read("playbooks/z-earned.yaml") + &stanch.read("rules/z-earned.yaml")
}

#[tokio::test]
async fn three_approved_runs_earn_an_offer_that_installs_nothing_and_fixes_only_that_cause() {
    let (mut stanch, model) = learner().await;
    stanch.write(
        "rules/mend.yaml",
        "rules: [{name: frozen, match: [frozen=yes], playbook: mend, autonomy: observe}, {name: mend, match: [alertname=Broken], playbook: mend, approvers: [alice], expiry: 7m}]",
    );
    stanch.start().await;
    for run in 1..=4 {
        let shown = stanch.cli(&["show", &fixed(&stanch, "web-1").await]).await.stdout;
        assert_eq!(
            [shown.contains("stanch memory offer"), only(&stanch, "procedure").await["has_an_offer"] == true],
            [run >= 3; 2]
        );
    }
    let files = adopt(&stanch).await;
    assert_says(&files, &["# Approved and verified:", "before: mend", "autonomy: auto", "expiry: 7m", "- alice"]);
    assert_eq!(files.matches("remedy: earned").count(), 1 + 3, "its finding, and a test for each run:\n{files}");

    let before = model.requests().len();
    assert_says(&stanch.ends(&incident(&stanch, "web-1", STALE).await, "fixed").await, &["Running unasked"]);
    assert_eq!((model.requests().len(), runs(&stanch)), (before, 5));
    for other in ["its licence is over", "FATAL: the database refuses connections"] {
        stanch.write("work/log", &format!("{} {STALE}\n", jiff::Timestamp::now()));
        let id = incident(&stanch, "web-1", other).await;
        crate::support::wait::until("the model", async || (stanch.session(&id).await["rounds"] == 2).then_some(()))
            .await;
    }
    stanch.write("work/log", "");
    let frozen = stanch.fire(json!({"alertname": "Broken", "instance": "web-1:9100", "frozen": "yes"})).await;
    assert_eq!(stanch.wait_for(&frozen, "done").await["events"][0]["case"]["rule"], "frozen");
    stanch.approval(&incident(&stanch, "web-2", STALE).await).await;
    assert_eq!(runs(&stanch), 5);
}

#[tokio::test]
async fn a_playbooks_remedy_earns_one_too_and_its_other_remedies_do_not_come_along() {
    let mut stanch = broken();
    let mut playbook: serde_json::Value = serde_json::from_str(&stanch.read("playbooks/mend.yaml")).unwrap();
    playbook["probes"]["log"] = "tail -n 1 $WORK/log".into();
    playbook["findings"][0]["quote"] = "{{ probes.log.stdout | trim }}".into();
    playbook["findings"]
        .as_array_mut()
        .unwrap()
        .push(json!({"when": "'other' in probes.state.stdout", "say": "Other.", "remedy": "other"}));
    playbook["remedies"]["other"] = json!({"run": "touch $WORK/other"});
    stanch.write("playbooks/mend.yaml", &playbook.to_string());
    stanch.config["limits"] = json!({"flap": "0s"});
    stanch.start().await;
    for _ in 0..3 {
        fixed(&stanch, "localhost").await;
    }
    assert!(!adopt(&stanch).await.contains("touch "));
    stanch.ends(&incident(&stanch, "localhost", "FATAL: another cause").await, "diagnosed").await;
    stanch.ends(&incident(&stanch, "localhost", STALE).await, "fixed").await;
    assert_eq!(runs(&stanch), 4);
}

#[tokio::test]
async fn an_adopted_remedy_runs_only_as_the_command_that_was_approved_and_with_no_new_finding() {
    let mut stanch = broken();
    let playbook = json!({
        "name": "mend", "target": "host", "probes": {"state": "cat $WORK/state", "log": "tail -n 1 $WORK/log"},
        "values": {"file": "probes.log.stdout | extract('file (\\\\S+)')"},
        "findings": [
            {"when": "'broken' in probes.state.stdout", "say": "A file fills the disk.", "remedy": "empty"},
            {"when": "'corrupt' in probes.log.stdout", "say": "Its data is corrupt."},
        ],
        "remedies": {"empty": {"run": format!("echo {{{{ file }}}} >> $WORK/emptied; {FIX}"), "verify": CHECK}},
    });
    stanch.write("playbooks/mend.yaml", &playbook.to_string());
    stanch.config["limits"] = json!({"flap": "0s"});
    stanch.start().await;
    for _ in 0..3 {
        let id = incident(&stanch, "localhost", "file debug.log").await;
        stanch.approve(&id).await;
        stanch.ends(&id, "fixed").await;
    }
    adopt(&stanch).await;
    for (line, outcome) in
        [("file orders.db", "diagnosed"), ("corrupt file debug.log", "diagnosed"), ("file debug.log", "fixed")]
    {
        stanch.ends(&incident(&stanch, "localhost", line).await, outcome).await;
    }
    assert_eq!(stanch.read("work/emptied"), "debug.log\n".repeat(4));
}

#[tokio::test]
async fn one_command_for_three_causes_is_three_procedures_and_earns_nothing() {
    let (mut stanch, _model) = learner().await;
    stanch.start().await;
    for holder in ["the backup", "a migration", "nobody"] {
        let id = incident(&stanch, "web-1", &format!("FATAL: the lock is held by {holder}")).await;
        stanch.approve(&id).await;
        stanch.ends(&id, "fixed").await;
    }
    let procedures = super::memories(&stanch, "kind=procedure").await;
    assert!(procedures.len() == 3 && procedures.iter().all(|procedure| procedure["has_an_offer"] == false));
}

#[tokio::test]
async fn a_remedy_whose_command_is_edited_starts_its_record_again() {
    let mut stanch = broken();
    stanch.config["limits"] = json!({"flap": "0s", "storm": {"window": "0s"}});
    stanch.start().await;
    fixed(&stanch, "localhost").await;
    fixed(&stanch, "localhost").await;
    let mut playbook: serde_json::Value = serde_json::from_str(&stanch.read("playbooks/mend.yaml")).unwrap();
    for remedy in playbook["remedies"].as_object_mut().unwrap().values_mut() {
        remedy["run"] = format!("touch $WORK/drastic; {FIX}").into();
    }
    stanch.write("playbooks/mend.yaml", &playbook.to_string());
    stanch.reload().await;
    for run in 1..=3 {
        fixed(&stanch, "localhost").await;
        let procedure = only(&stanch, "procedure").await;
        assert_eq!(procedure["has_an_offer"], run == 3, "{procedure:#}");
    }
}
