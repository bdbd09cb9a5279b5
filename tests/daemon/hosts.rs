//! Commands over a real sshd and on this machine: keys, sudo, deadlines and bounds.

use serde_json::json;

use crate::{
    fixture::{assert_says, started, thread_saying},
    support::{
        daemon::Stanch,
        host::{KeyKind, LabHost},
        inventory::on_host,
        slack::FakeSlack,
        wait::{free_port, until},
    },
};

/// Every alert gets one playbook, with these probes, that always proposes `remedy` if there is one.
pub fn with_playbook(stanch: Stanch, probes: serde_json::Value, remedy: Option<&str>) -> Stanch {
    let mut playbook = json!({"name": "host", "target": "host", "probes": probes});
    if let Some(run) = remedy {
        playbook["findings"] = json!([{"when": "true", "say": "It needs mending.", "remedy": "mend"}]);
        playbook["remedies"] = json!({"mend": {"run": run}});
    }
    stanch.write("playbooks/host.yaml", &playbook.to_string());
    stanch
}

async fn fire(stanch: &Stanch, name: &str) -> String {
    stanch.fire(json!({"alertname": name, "instance": "localhost"})).await
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn each_way_of_not_getting_in_says_what_to_do() {
    let (host, other, slack) = (LabHost::boot().await, LabHost::boot().await, FakeSlack::start().await);
    let name = format!("[localhost]:{}", host.ssh_port);
    let closed_port = free_port();
    let right_key = host.host_public_key(KeyKind::Ed25519);
    for (known_hosts, ssh, advice) in [
        (format!("{name} {}", other.host_public_key(KeyKind::Ed25519)), json!({}), "is not the one in"),
        (format!("elsewhere {right_key}"), json!({}), "ssh-keyscan -p"),
        (format!("{name} {right_key}"), json!({"key": {"file": other.key_file()}}), "authorized_keys"),
        (format!("[localhost]:{closed_port} {right_key}"), json!({"port": closed_port}), "Check that the host is up"),
    ] {
        std::fs::write(host.known_hosts_file(), known_hosts).unwrap();
        let mut stanch = on_host(&host, "stanch");
        stanch.config["hosts"][0]["ssh"].as_object_mut().unwrap().extend(ssh.as_object().unwrap().clone());
        stanch.use_slack(&slack);
        stanch.start().await;
        stanch.ends(&fire(&stanch, "Anything").await, "failed").await;
        thread_saying(&slack, advice).await;
    }
    assert_eq!(host.ssh_logins().await, 0);
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn any_type_of_host_key_on_file_will_do() {
    let host = LabHost::boot().await;
    for kind in [KeyKind::Rsa, KeyKind::Ecdsa] {
        std::fs::write(
            host.known_hosts_file(),
            format!("[localhost]:{} {}\r\n", host.ssh_port, host.host_public_key(kind)),
        )
        .unwrap();
        let stanch = started(with_playbook(on_host(&host, "stanch"), json!({"who": "id -un"}), None)).await;
        assert_says(&stanch.ends(&fire(&stanch, "A").await, "diagnosed").await, &["$ id -un\n          stanch"]);
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn one_connection_serves_many_commands_and_is_replaced_when_it_dies() {
    let host = LabHost::boot().await;
    let probes: serde_json::Map<_, _> =
        (0..24).map(|number| (format!("p{number}"), json!(format!("echo said {number}")))).collect();
    let stanch = started(with_playbook(on_host(&host, "stanch"), probes.into(), None)).await;
    for (name, logins) in [("A", 1), ("B", 1), ("C", 2)] {
        if logins == 2 {
            host.restart_sshd().await;
        }
        let shown = stanch.ends(&fire(&stanch, name).await, "diagnosed").await;
        assert_eq!((shown.matches("          said ").count(), host.ssh_logins().await), (24, logins), "{shown}");
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_refused_sudo_says_what_to_do() {
    let (host, slack) = (LabHost::boot().await, FakeSlack::start().await);
    let mut stanch = with_playbook(on_host(&host, "nosudo"), json!({}), Some("touch /run/mended"));
    stanch.use_slack(&slack);
    stanch.start().await;
    let id = fire(&stanch, "A").await;
    stanch.approve(&id).await;
    stanch.ends(&id, "failed").await;
    thread_saying(&slack, "Give nosudo a NOPASSWD line").await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_connection_lost_during_a_change_leaves_its_result_unknown() {
    let host = LabHost::boot().await;
    let stanch =
        started(with_playbook(on_host(&host, "stanch"), json!({}), Some("echo ran >> /run/runs; sleep 600"))).await;
    let id = fire(&stanch, "A").await;
    stanch.approve(&id).await;
    host.must("until [ -s /run/runs ]; do sleep 0.05; done").await;
    host.restart_sshd().await;
    assert_says(&stanch.ends(&id, "unverified").await, &["result is unknown", "neither repeat nor undo"]);
    assert_eq!(host.must("cat /run/runs").await, "ran\n");
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_remote_read_is_killed_at_its_deadline() {
    let host = LabHost::boot().await;
    host.must("mkfifo -m 666 /run/never").await;
    let mut stanch = with_playbook(on_host(&host, "stanch"), json!({"stuck": "echo so far; cat /run/never"}), None);
    stanch.config["limits"] = json!({"read_timeout": "2s"});
    stanch.start().await;
    assert_says(
        &stanch.ends(&fire(&stanch, "A").await, "diagnosed").await,
        &["stopped at its deadline of 2s", "          so far"],
    );
    until("the read to be gone", async || (host.sh("grep -qsx cat /proc/[0-9]*/comm").await.status != 0).then_some(()))
        .await;
}

#[tokio::test]
async fn a_local_read_is_killed_at_its_deadline_with_its_output_so_far() {
    let mut stanch = with_playbook(Stanch::new(), json!({"stuck": "echo so far; cat $WORK/never"}), None);
    rustix::fs::mkfifoat(rustix::fs::CWD, stanch.path("work/never"), rustix::fs::Mode::RWXU).unwrap();
    stanch.config["limits"] = json!({"read_timeout": "1s"});
    stanch.start().await;
    assert_says(
        &stanch.ends(&fire(&stanch, "A").await, "diagnosed").await,
        &["stopped at its deadline of 1s", "          so far"],
    );
    // Opening a FIFO to write, without waiting, fails once nobody reads it.
    let flags = rustix::fs::OFlags::WRONLY | rustix::fs::OFlags::NONBLOCK;
    assert!(rustix::fs::open(stanch.path("work/never"), flags, rustix::fs::Mode::empty()).is_err());
}

#[tokio::test]
async fn a_flood_of_output_is_bounded_and_its_ends_are_kept() {
    let stanch = with_playbook(Stanch::new(), json!({"flood": "cat $WORK/flood.log"}), None);
    stanch.write("work/flood.log", &(0..400_000).map(|number| format!("line number {number}\n")).collect::<String>());
    let stanch = started(stanch).await;
    let id = fire(&stanch, "A").await;
    assert_says(&stanch.ends(&id, "diagnosed").await, &["line number 0\n", "line number 399999\n"]);
    assert!(stanch.session(&id).await.to_string().len() < 10_000);
    let full = stanch.cli(&["show", &id, "--full"]).await.stdout;
    assert!(full.contains("line number 2000\n") && !full.contains("line number 150000\n"));
}

#[tokio::test]
async fn a_local_command_inherits_none_of_the_daemons_environment() {
    let stanch = started(with_playbook(Stanch::new(), json!({}), Some("echo \"[$DAEMONS_OWN]\" > $WORK/seen"))).await;
    let id = fire(&stanch, "A").await;
    stanch.approve(&id).await;
    stanch.ends(&id, "unverified").await;
    assert_eq!(stanch.read("work/seen"), "[]\n");
}
