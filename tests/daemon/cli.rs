//! The commands, as a newcomer meets them.

use std::{fs, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    fixture::{alert, assert_says, broken, runs, started},
    support::{
        daemon::{Stanch, finished},
        model::{Reply, ScriptedModel},
        programs,
    },
};

#[tokio::test]
async fn init_writes_a_sound_config_and_overwrites_nothing() {
    let stanch = Stanch::new();
    let first = stanch.cli(&["init", "new/etc"]).await;
    assert_says(
        &first.stdout,
        &["webhook_configs", stanch.read("new/etc/webhook.token").trim(), "--config 'new/etc/stanch.yaml'"],
    );
    assert_eq!(stanch.cli(&["check", "--config", "new/etc/stanch.yaml"]).await.status, 0);
    assert_says(&stanch.cli(&["init", "new/etc"]).await.stderr, &["already exists"]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn alertmanager_takes_the_lines_that_init_prints() {
    let stanch = Stanch::new();
    let printed = stanch.cli(&["init"]).await.stdout;
    let lines = printed[printed.find("route:").unwrap()..].replace("route:\n", "route:\n  receiver: pager\n")
        + "  - name: pager\n";
    stanch.write("alertmanager.yml", &lines);
    let mut amtool = programs::command("amtool");
    let routed = finished(
        amtool
            .args(["config", "routes", "test", "a=b", "--config.file"])
            .arg(stanch.path("alertmanager.yml"))
            .output()
            .unwrap(),
    );
    assert_eq!(routed.stdout.trim(), "stanch,pager", "{}", routed.stderr);
}

#[tokio::test]
async fn a_person_lists_shows_and_decides_from_the_shell() {
    let mut stanch = started(broken()).await;
    let id = stanch.fire(alert()).await;
    stanch.approval(&id).await;
    assert_says(&stanch.cli(&["alerts"]).await.stdout, &["Broken", "firing", "host/localhost", &id]);
    assert_says(&stanch.cli(&["sessions", "--state", "waiting"]).await.stdout, &[&id, "Broken on localhost"]);
    assert_says(&stanch.cli(&["show", &id]).await.stdout, &["waiting for approval", &format!("stanch approve {id}-1")]);
    let listed: serde_json::Value = serde_json::from_str(&stanch.cli(&["sessions", "--json"]).await.stdout).unwrap();
    assert_eq!(listed["items"][0]["id"], id);

    let refused = stanch.cli(&["approve", &id, "--as", "vera"]).await;
    assert_eq!((refused.status, runs(&stanch)), (1, 0));
    assert_says(&refused.stderr, &["vera may not decide"]);
    assert_eq!(stanch.cli(&["approve"]).await.status, 2);
    assert_says(&stanch.cli(&["approve", &format!("{id}-1")]).await.stdout, &["Approved on host/localhost"]);
    stanch.ends(&id, "fixed").await;
    assert_says(&stanch.cli(&["reject", &id]).await.stderr, &["it is fixed"]);

    let token = stanch.cli(&["token", "bob"]).await.stdout;
    assert_eq!(stanch.get_as(token.trim_end_matches('\n'), "/api/sessions").await.0, 200);
    assert_says(&stanch.cli(&["serve"]).await.stderr, &["another stanch is using it"]);
    stanch.kill_9().await;
    assert_eq!(stanch.cli(&["token", "bob"]).await.status, 0);
    assert_says(&stanch.cli(&["token", "bbo"]).await.stderr, &["did you mean `bob`"]);
    assert_says(&stanch.cli(&["sessions"]).await.stderr, &["Is `stanch serve` running?"]);
}

/// The demo's scratch folder is under `work`, and each of its processes names it.
fn assert_left_nothing(stanch: &Stanch) {
    assert_eq!(fs::read_dir(stanch.path("work")).unwrap().count(), 0);
    let commands = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| fs::read_to_string(entry.path().join("cmdline")).ok());
    assert_eq!(commands.filter(|command| command.contains(&stanch.expand("$WORK"))).count(), 0);
}

#[tokio::test]
async fn the_demo_fixes_its_service_on_yes_and_leaves_nothing() {
    let stanch = Stanch::new();
    let played =
        finished(stanch.command(&["demo", "--yes"]).env("TMPDIR", stanch.path("work")).output().await.unwrap());
    assert_eq!(played.status, 0, "{}{}", played.stdout, played.stderr);
    assert_says(&played.stdout, &["left its pid file behind", "waiting for approval", "fixed", "shop is back"]);
    assert_left_nothing(&stanch);
}

#[tokio::test]
async fn the_demo_asks_and_leaves_nothing_on_no_or_ctrl_c() {
    for (answer, status, words) in [(Some("n\n"), 0, "shop is still down"), (None, 1, "interrupted")] {
        let stanch = Stanch::new();
        let mut command = stanch.command(&["demo"]);
        command.env("TMPDIR", stanch.path("work")).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut demo, mut shown) = (command.spawn().unwrap(), Vec::new());
        while !shown.ends_with(b"[y/N] ") {
            shown.push(demo.stdout.as_mut().unwrap().read_u8().await.unwrap());
        }
        let mut keyboard = demo.stdin.take().unwrap();
        match answer {
            Some(answer) => keyboard.write_all(answer.as_bytes()).await.unwrap(),
            None => kill_process(Pid::from_raw(demo.id().unwrap().cast_signed()).unwrap(), Signal::INT).unwrap(),
        }
        let played = finished(demo.wait_with_output().await.unwrap());
        assert_eq!(played.status, status);
        assert_says(&(played.stdout + &played.stderr), &[words]);
        assert_left_nothing(&stanch);
    }
}

#[tokio::test]
async fn the_demo_uses_the_configs_model() {
    let mut stanch = Stanch::new();
    let model = ScriptedModel::turns(vec![Reply::call(
        "run_remedy",
        json!({"name": "remove_pid_file", "reason": "The lock is stale."}),
    )])
    .await;
    stanch.use_model(&model);
    stanch.write_config();
    assert_says(
        &stanch.cli(&["demo", "--yes"]).await.stdout,
        &["the model scripted", "The lock is stale.", "shop is back"],
    );
}
