//! Acknowledged means stored: through `kill -9`, a power cut and a full disk.

use std::{cell::Cell, fs};

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    fixture::{alert, assert_says, broken, started},
    support::{
        daemon::{Stanch, WEBHOOK_TOKEN},
        wait::until,
    },
};

/// Some are larger than one of the store's pieces.
fn numbered(number: usize) -> Value {
    let padding = "x ".repeat(if number.is_multiple_of(16) { 25_000 } else { 50 });
    json!([{"labels": {"alertname": "Numbered", "number": number.to_string()}, "annotations": {"padding": padding}}])
}

async fn send_many(stanch: &Stanch, count: usize) {
    let next = Cell::new(0);
    join_all((0..8).map(async |_| {
        while next.get() < count {
            stanch.send(numbered(next.replace(next.get() + 1))).await;
        }
    }))
    .await;
}

async fn holds(stanch: &Stanch, count: usize) {
    until(&format!("{count} alerts"), async || {
        (stanch.get("/api/alerts?limit=1").await["total"] == count).then_some(())
    })
    .await;
}

/// Runs the daemon with `data` mounted in a namespace of its own.
fn mounted(stanch: &mut Stanch, mount: &str) {
    stanch.wrapper = ["unshare", "--mount", "sh", "-c", &format!("mount {mount} data && exec \"$@\""), "sh"]
        .map(String::from)
        .into();
}

#[tokio::test]
async fn acknowledged_alerts_survive_kill_9() {
    let mut stanch = started(Stanch::new()).await;
    for count in [100, 200, 300] {
        send_many(&stanch, count).await;
        stanch.kill_9().await;
        stanch.start().await;
        holds(&stanch, count).await;
    }
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn acknowledged_alerts_and_decisions_survive_a_power_cut() {
    let mut stanch = crate::fixture::broken_with(json!({}), json!({"quorum": 2}));
    fs::File::create(stanch.path("disk")).unwrap().set_len(128 << 20).unwrap();
    assert!(std::process::Command::new("mkfs.ext4").arg("-q").arg(stanch.path("disk")).status().unwrap().success());
    // With so long a commit interval, the image holds only what was synced.
    mounted(&mut stanch, "-o loop,commit=300 disk");
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    send_many(&stanch, 200).await;
    stanch.approve(&id).await;

    stanch.signal(Signal::STOP);
    let tasks = format!("/proc/{}/task", stanch.pid());
    let stopped = |task: fs::DirEntry| {
        fs::read_to_string(task.path().join("status")).is_ok_and(|status| status.contains("T (stopped)"))
    };
    until("every thread to stop", async || fs::read_dir(&tasks).unwrap().flatten().all(stopped).then_some(())).await;
    fs::copy(stanch.path("disk"), stanch.path("after-the-cut")).unwrap();
    stanch.kill_9().await;

    mounted(&mut stanch, "-o loop after-the-cut");
    stanch.start().await;
    holds(&stanch, 201).await;
    assert_eq!(stanch.get("/api/approvals").await["items"][0]["approved_by"], json!(["alice"]));
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_full_disk_gets_503_until_it_is_freed() {
    let mut stanch = broken();
    mounted(&mut stanch, "-t tmpfs -o size=48m tmpfs");
    stanch.start().await;
    send_many(&stanch, 10).await;
    let filler = format!("/proc/{}/root{}", stanch.pid(), stanch.path("data/filler").display());
    assert!(fs::write(&filler, vec![0; 48 << 20]).is_err());

    let post = async || stanch.post_as(WEBHOOK_TOKEN, "/webhook", json!({"alerts": numbered(16)}).to_string()).await;
    let (status, answer) = post().await;
    assert_eq!(status, 503);
    assert_says(&answer.to_string(), &["store is not available"]);

    fs::remove_file(filler).unwrap();
    until("the store to recover", async || (post().await.0 == 200).then_some(())).await;
    holds(&stanch, 11).await;
    stanch.approval(&stanch.fire(alert()).await).await;
}
