//! A fix that keeps working becomes a playbook and a rule.

use serde_json::json;

use super::{STALE, fixed, incident, learner, only};
use crate::{
    fixture::{assert_says, broken, runs},
    support::daemon::Stanch,
};

/// Saves both files where they go before the others, and reloads.
async fn adopt(stanch: &Stanch) -> String {
    let id = only(stanch, "procedure").await["id"].as_str().unwrap().to_owned();
    for part in ["playbook", "rule"] {
        let printed = stanch.cli(&["memory", "offer", &id, part]).await;
        assert_eq!(printed.status, 0, "{}", printed.stderr);
        stanch.write(&format!("{part}s/earned.yaml"), &printed.stdout);
    }
    let checked = stanch.cli(&["check"]).await;
    assert!(checked.status == 0 && !checked.stdout.contains("warning"), "{}{}", checked.stdout, checked.stderr);
    assert_says(&stanch.reload().await, &["reloaded"]);
    stanch.read("playbooks/earned.yaml") + &stanch.read("rules/earned.yaml")
}

#[tokio::test]
async fn three_approved_runs_earn_an_offer_that_installs_nothing_and_fixes_only_that_cause() {
    let (mut stanch, model) = learner().await;
    stanch.write(
        "rules/mend.yaml",
        "rules: [{name: mend, match: [alertname=Broken], playbook: mend, approvers: [alice], expiry: 7m}]",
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
    assert_says(
        &files,
        &["# Approved and verified:", "must come before the rule mend", "autonomy: auto", "expiry: 7m", "- alice"],
    );
    assert_eq!(files.matches("remedy: earned").count(), 1 + 3, "its finding, and a test for each run:\n{files}");

    let before = model.requests().len();
    assert_says(&stanch.ends(&incident(&stanch, "web-1", STALE).await, "fixed").await, &["Running unasked"]);
    assert_eq!((model.requests().len(), runs(&stanch)), (before, 5));
    stanch.ends(&incident(&stanch, "web-1", "FATAL: the database refuses connections").await, "diagnosed").await;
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
