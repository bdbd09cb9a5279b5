//! The built-in playbooks on real faults, with no model; and what labels can do to a command.

use serde_json::json;

use crate::{
    fixture::{assert_says, started},
    support::{daemon::Stanch, host::LabHost, inventory::on_host},
};

async fn fail_unit(host: &LabHost, name: &str, service: &str) {
    let unit = format!("[Unit]\nDefaultDependencies=no\nAfter=systemd-journald.socket\n[Service]\n{service}\n");
    host.install_unit(name, &unit).await;
    let logged = format!("journalctl -u {name} | grep -q 'Failed with result'");
    host.must(&format!(
        "systemctl start {name} || true; until systemctl is-failed -q {name} && {logged}; do sleep 0.05; done"
    ))
    .await;
}

async fn unit_alert(stanch: &Stanch, name: &str) -> String {
    stanch.fire(json!({"alertname": "NodeSystemdServiceFailed", "instance": "localhost", "name": name})).await
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_unit_gets_a_restart_only_where_one_can_help() {
    let host = LabHost::boot().await;
    let stanch = started(on_host(&host, "stanch")).await;

    fail_unit(&host, "missing.service", "ExecStart=/opt/gone").await;
    let shown = stanch.ends(&unit_alert(&stanch, "missing.service").await, "diagnosed").await;
    assert_says(&shown, &["its program /opt/gone is missing or not executable", "A restart would fail the same way"]);

    // The pause lets journald see which unit the line came from.
    fail_unit(&host, "port.service", "ExecStart=/bin/sh -c 'echo bind: Address already in use; sleep 0.5; exit 1'")
        .await;
    let shown = stanch.ends(&unit_alert(&stanch, "port.service").await, "diagnosed").await;
    assert_says(&shown, &["a restart would meet again: bind: Address already in use\n\nNext"]);

    let shown = stanch.ends(&unit_alert(&stanch, "nothing.service").await, "diagnosed").await;
    assert_says(&shown, &["There is no unit called nothing.service"]);

    let shown = stanch.ends(&unit_alert(&stanch, "systemd-journald.service").await, "diagnosed").await;
    assert_says(&shown, &["is running again"]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_unit_past_its_start_limit_is_reset_and_restarted() {
    let host = LabHost::boot().await;
    let stanch = started(on_host(&host, "stanch")).await;
    let service = "Restart=always\nRestartSec=0\nStartLimitInterval=1h\nStartLimitBurst=2\n\
        ExecStart=/bin/sh -c 'test -e /run/db && exec sleep infinity; echo the database is away; sleep 0.5; exit 3'";
    fail_unit(&host, "cart.service", service).await;
    host.must("touch /run/db; until journalctl -u cart | grep -q 'too quickly'; do sleep 0.05; done").await;
    let id = unit_alert(&stanch, "cart.service").await;
    stanch.approve(&id).await;
    assert_says(
        &stanch.ends(&id, "fixed").await,
        &["exited with status 3", "the database is away\n\nRan", "systemctl reset-failed"],
    );
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_probe_has_sudo_only_where_the_config_and_the_host_give_it() {
    let host = LabHost::boot().await;
    for (user, sudo, has_a_reader, expected) in [
        ("stanch", true, false, "root"),
        ("nosudo", true, false, "nosudo"),
        ("stanch", false, false, "stanch"),
        ("stanch", true, true, "stanch"),
    ] {
        let mut stanch = on_host(&host, user);
        stanch.config["hosts"][0]["sudo"] = json!(sudo);
        if has_a_reader {
            stanch.config["hosts"][0]["ssh"]["reads"] = json!({"user": user, "key": {"file": host.key_file()}});
        }
        stanch.write("playbooks/who.yaml", "{name: who, target: host, probes: {who: '{{ sudo }} whoami | cat'}}");
        stanch.write_config();
        let tried = stanch.cli(&["try", "who", "localhost", "--json"]).await.stdout;
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&tried).unwrap()["test"]["probes"]["who"]["stdout"],
            format!("{expected}\n")
        );
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn any_other_alert_gets_a_look_at_the_host() {
    let host = LabHost::boot().await;
    let stanch = started(on_host(&host, "stanch")).await;
    fail_unit(&host, "backup.service", "ExecStart=/bin/false").await;
    let shown =
        stanch.ends(&stanch.fire(json!({"alertname": "Odd", "instance": "localhost"})).await, "diagnosed").await;
    assert_says(&shown, &["$ free -m", "These units have failed: backup.service."]);
    assert!(!shown.contains("In the playbook"), "{shown}");
}

#[tokio::test]
async fn a_labels_value_stays_one_word_or_fails_its_step() {
    let stanch = Stanch::new();
    stanch.write("playbooks/host.yaml", "name: host\ntarget: host\nprobes:\n  say: echo {{ labels.name }} end\n");
    let stanch = started(stanch).await;
    let planted = stanch.expand("x'; touch $WORK/planted; echo \"$(touch $WORK/planted)");
    for (value, expected) in [
        (&*planted, &*format!("{planted} end\n")),
        ("-n", "starts with `-`"),
        ("/*", "holds a wildcard"),
        ("a/../b", "`..` segment"),
    ] {
        let id = stanch.fire(json!({"alertname": "A", "instance": "localhost", "name": value})).await;
        assert_says(&stanch.ends(&id, "diagnosed").await, &[expected]);
    }
    let id = stanch.fire(json!({"alertname": "A", "instance": "localhost"})).await;
    assert_says(&stanch.ends(&id, "diagnosed").await, &["the alert has no label `name`"]);
    assert!(!stanch.path("work/planted").exists());
}
