//! Times the release binary from outside. `docs/performance.md` has the method and the figures.
//!
//! `./tests/run` must have fetched the lab's programs, and the lab needs root.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    ops::Range,
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use serde_json::{Value, json};
use support::{
    cluster::Namespace,
    daemon::{Stanch, WEBHOOK_TOKEN},
    host::LabHost,
    monitoring::Alertmanager,
    slack::{FakeSlack, Message},
    wait::until,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

const ALERTS: usize = 100_000;
const CONNECTIONS: usize = 16;
const RUNS: usize = 11;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    report("time to ready, empty store", time_to_ready(&Stanch::new()).await);
    alert_to_evidence().await;
    match std::env::var_os("STANCH_TEST_KUBECONFIG") {
        Some(kubeconfig) => alert_to_approval(kubeconfig.as_ref()).await,
        None => println!("left out Kubernetes: `tests/lab/cluster up DIR` starts a cluster"),
    }
    for per_request in [1, 64] {
        intake(per_request).await;
    }
}

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort();
    println!("{what}: median {:.1?}, worst {:.1?}", times[times.len() / 2], times[times.len() - 1]);
}

/// From spawning the process to the log line that says it serves.
async fn time_to_ready(stanch: &Stanch) -> Vec<Duration> {
    stanch.write_config();
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let began = Instant::now();
        let mut daemon = stanch.command(&["serve"]).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(daemon.stderr.take().unwrap()).lines();
        while !log.next_line().await.unwrap().unwrap().contains("ready on") {}
        times.push(began.elapsed());
        daemon.kill().await.unwrap();
    }
    times
}

/// From sending the webhook to the probes' output arriving in Slack's thread.
async fn alert_to_evidence() {
    let (host, slack, mut stanch) = (LabHost::boot().await, FakeSlack::start().await, Stanch::new());
    let ssh = json!({"user": "stanch", "port": host.ssh_port, "key": {"file": host.key_file()}, "known_hosts": host.known_hosts_file()});
    stanch.config["hosts"] = json!([{"match": ["localhost"], "ssh": ssh}]);
    stanch.use_slack(&slack);
    stanch.start().await;
    for (what, reconnect) in [("a new SSH connection", true), ("an open one", false)] {
        let mut times = Vec::new();
        for run in 0..RUNS {
            if reconnect {
                host.restart_sshd().await;
            }
            let (name, began) = (format!("unit-{reconnect}-{run}.service"), Instant::now());
            let id = stanch
                .fire(json!({"alertname": "NodeSystemdServiceFailed", "instance": "localhost", "name": name}))
                .await;
            let evidence = format!("$ journalctl -u {name}");
            let reply = until("evidence", async || {
                slack.messages().into_iter().find(|reply| reply.all_text().contains(&evidence))
            })
            .await;
            times.push(reply.posted_at - began);
            stanch.wait_for(&id, "done").await;
        }
        report(&format!("alert to evidence in chat, over {what}"), times);
    }
}

/// From sending the webhook about one pod of a bad rollout to the rollback's approval arriving in Slack.
async fn alert_to_approval(kubeconfig: &Path) {
    let (namespace, slack, mut stanch) = (Namespace::new().await, FakeSlack::start().await, Stanch::new());
    stanch.config["clusters"] = json!([{"name": "lab", "kubeconfig": kubeconfig, "namespaces": [namespace.name]}]);
    stanch.use_slack(&slack);
    stanch.start().await;
    for replicas in [2, 20] {
        let name = format!("web-of-{replicas}");
        namespace
            .kubectl(&["create", "deployment", &name, "--image=localhost/busybox:1", "--replicas=0", "--", "false"])
            .await;
        namespace.kubectl(&["rollout", "status", "deployment", &name]).await;
        namespace.kubectl(&["set", "image", "deployment", &name, "*=localhost/busybox:2"]).await;
        namespace.kubectl(&["scale", "deployment", &name, &format!("--replicas={replicas}")]).await;
        let pod = until("every pod to crash", async || {
            let pods = namespace.get("pods").await;
            let crashed =
                |pod: &&Value| pod["metadata"]["labels"]["app"] == name && pod.to_string().contains("exitCode");
            pods["items"]
                .as_array()?
                .iter()
                .filter(crashed)
                .nth(replicas - 1)
                .map(|pod| pod["metadata"]["name"].clone())
        })
        .await;
        let mut times = Vec::new();
        for run in 0..RUNS {
            let began = Instant::now();
            let labels = json!({"alertname": "KubePodCrashLooping", "namespace": namespace.name, "pod": pod, "run": run.to_string()});
            let id = stanch.fire(labels).await;
            let asks = |reply: &Message| reply.posted_at > began && reply.all_text().contains("Approval needed");
            times.push(until("an approval", async || slack.messages().into_iter().find(asks)).await.posted_at - began);
            stanch.decide("alice", &stanch.approval(&id).await, "reject", json!({})).await;
            stanch.wait_for(&id, "done").await;
        }
        report(&format!("alert to a rollback's approval in chat, {replicas} pods"), times);
    }
    namespace.kubectl(&["delete", "deployments", "--all", "--cascade=foreground"]).await;
}

async fn intake(per_request: usize) {
    let mut stanch = Stanch::new();
    stanch.start().await;
    let began = Instant::now();
    let ours = load(&stanch.url("/webhook"), per_request, |alerts| format!("{{\"alerts\":{alerts}}}")).await;
    until("routing", async || (stanch.get("/api/alerts?limit=1").await["total"] == ALERTS).then_some(())).await;
    let routed = began.elapsed();
    let status = std::fs::read_to_string(format!("/proc/{}/status", stanch.pid())).unwrap();
    let peak_mib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok())
        .unwrap()
        / 1024;
    stanch.kill_9().await;

    let alertmanager = Alertmanager::start_discarding().await;
    let theirs = load(&format!("{}/api/v2/alerts", alertmanager.url()), per_request, |alerts| alerts).await;
    drop(alertmanager);
    println!(
        "intake, {per_request} per request: {ours:.0} alerts/s, all routed after {routed:.1?}, peak {peak_mib} MiB; \
         Alertmanager {theirs:.0} alerts/s; ratio {:.2}",
        ours / theirs
    );
    report("time to ready, with those alerts stored", time_to_ready(&stanch).await);
}

/// Each names a host outside the inventory, so it is stored, routed and given a reason, and nothing connects to it.
fn alerts(numbers: Range<usize>) -> String {
    let alert = |number: usize| {
        json!({
            "labels": {"alertname": format!("Load{}", number % 100), "instance": format!("host-{number}.invalid:9100"), "job": "node", "severity": "warning", "team": "shop"},
            "annotations": {"summary": format!("Host {number} is over its limit"), "description": "The value has been above its threshold for more than five minutes."},
        })
    };
    json!(numbers.map(alert).collect::<Vec<_>>()).to_string()
}

/// Alerts acknowledged per second. The requests are made beforehand, so that the client takes little of the machine.
async fn load(url: &str, per_request: usize, body: fn(String) -> String) -> f64 {
    let (address, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let request = |first: usize| {
        let body = body(alerts(first..ALERTS.min(first + per_request)));
        let headers =
            format!("Host: {address}\r\nAuthorization: Bearer {WEBHOOK_TOKEN}\r\nContent-Type: application/json");
        format!("POST /{path} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    };
    let requests: Vec<_> = (0..ALERTS).step_by(per_request).map(request).collect();
    let began = Instant::now();
    join_all(requests.chunks(requests.len().div_ceil(CONNECTIONS)).map(async |requests| {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let mut answer = [0; 1024];
        for request in requests {
            stream.write_all(request.as_bytes()).await.unwrap();
            let length = stream.read(&mut answer).await.unwrap();
            assert!(answer[..length].starts_with(b"HTTP/1.1 200"), "{}", String::from_utf8_lossy(&answer[..length]));
        }
    }))
    .await;
    ALERTS as f64 / began.elapsed().as_secs_f64()
}
