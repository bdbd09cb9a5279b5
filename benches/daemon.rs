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
    model::{Reply, ScriptedModel},
    monitoring::Alertmanager,
    nats::Nats,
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
    // `cargo bench -- rules storm` runs only those.
    let named: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wanted = |name: &str| named.is_empty() || named.iter().any(|word| word == name);
    if wanted("latency") {
        report("time to ready, empty store", time_to_ready(&Stanch::new()).await);
        alert_to_evidence().await;
        match std::env::var_os("STANCH_TEST_KUBECONFIG") {
            Some(kubeconfig) => alert_to_approval(kubeconfig.as_ref()).await,
            None => println!("left out Kubernetes: `tests/lab/cluster up DIR` starts a cluster"),
        }
    }
    if wanted("intake") {
        intake(1).await;
        intake(64).await;
    }
    if wanted("rules") {
        many_rules().await;
    }
    if wanted("storm") {
        storm(10_000).await;
        storm(100_000).await;
    }
    if wanted("nats") {
        from_nats().await;
    }
    if wanted("model") {
        five_steps().await;
        for megabytes in [20, 200] {
            big_log(megabytes).await;
        }
    }
}

/// So that each run of one alert gets a session of its own.
fn no_storms() -> Value {
    json!({"storm": {"window": "0s"}})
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
    stanch.config["limits"] = no_storms();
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
    stanch.config["limits"] = no_storms();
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
    let (ours, routed) = load_and_route(&stanch, per_request).await;
    let peak_mib = stanch.peak_mib();
    stanch.kill_9().await;

    let alertmanager = Alertmanager::start_discarding().await;
    let theirs = load(&format!("{}/api/v2/alerts", alertmanager.url()), per_request).await;
    drop(alertmanager);
    println!(
        "intake, {per_request} per request: {ours:.0} alerts/s, all routed after {routed:.1?}, peak {peak_mib} MiB; \
         Alertmanager {theirs:.0} alerts/s; ratio {:.2}",
        ours / theirs
    );
    report("time to ready, with those alerts stored", time_to_ready(&stanch).await);
}

/// Alerts acknowledged per second, and how long until all were routed.
async fn load_and_route(stanch: &Stanch, per_request: usize) -> (f64, Duration) {
    let rate = load(&stanch.url("/api/v2/alerts"), per_request).await;
    let answered = Instant::now();
    all_routed(stanch, ALERTS).await;
    (rate, Duration::from_secs_f64(ALERTS as f64 / rate) + answered.elapsed())
}

async fn all_routed(stanch: &Stanch, total: usize) {
    until("routing", async || (stanch.get("/api/alerts?limit=1").await["total"] == total).then_some(())).await;
}

/// No alert matches any of them, so each goes on to the built-in catch-all.
async fn many_rules() {
    for count in [0, 1000, 10_000] {
        let matchers = |number: usize| match number % 4 {
            0 => json!([format!("alertname=Other{number}"), "team=shop"]),
            1 => json!([format!("alertname=~Load{number}[a-z].*"), "severity=~warning|critical"]),
            2 => json!([format!("instance=~.*db-{number}[.].*"), "env!=dev"]),
            _ => json!(["job=node", format!("team=~a{number}|b{number}")]),
        };
        let rules: Vec<_> = (0..count)
            .map(|number| json!({"name": format!("r{number}"), "match": matchers(number), "playbook": "host"}))
            .collect();
        for per_request in [1, 64] {
            let (mut stanch, began) = (Stanch::new(), Instant::now());
            for (number, rules) in rules.chunks(1000).enumerate() {
                stanch.write(&format!("rules/{number}.yaml"), &json!({"rules": rules}).to_string());
            }
            stanch.start().await;
            let ready = began.elapsed();
            let (rate, routed) = load_and_route(&stanch, per_request).await;
            println!(
                "{count} rules, {per_request} per request: ready in {ready:.0?}, {rate:.0} alerts/s, all routed after {routed:.1?}"
            );
        }
    }
}

/// Twenty alerts on each host, with one critical alert halfway through.
async fn storm(count: usize) {
    let (slack, mut stanch) = (FakeSlack::start().await, Stanch::new());
    stanch.config["hosts"] = json!([{"match": ["*.test"], "local": true}]);
    stanch.use_slack(&slack);
    stanch.start().await;
    let alert = |number: usize| json!({"labels": {"alertname": "Storm", "instance": format!("web-{}.test", number / 20), "part": number % 20}});
    let (began, mut critical_sent) = (Instant::now(), Instant::now());
    for first in (0..count).step_by(100) {
        stanch.send((first..first + 100).map(alert).collect()).await;
        if first == count / 2 {
            critical_sent = Instant::now();
            stanch
                .send(json!([{"labels": {"alertname": "Urgent", "instance": "db.test", "severity": "critical"}}]))
                .await;
        }
    }
    all_routed(&stanch, count + 1).await;
    let routed = began.elapsed();
    let saying = |words: &str| slack.messages().into_iter().find(|message| message.all_text().contains(words));
    let critical = until("the critical alert's message", async || saying("Urgent")).await.posted_at - critical_sent;
    until("the digest", async || saying(&format!("({} alerts)", count - 100))).await;
    let replies = slack.messages().iter().filter(|message| message.thread_ts.is_some()).count();
    println!(
        "storm of {count}: routed in {routed:.1?}, the critical alert in chat after {critical:.0?}; {} sessions, {} messages, {replies} replies",
        stanch.get("/api/sessions").await["total"],
        slack.messages().len() - replies,
    );
}

/// Draining a stream that holds one alert in each message.
async fn from_nats() {
    let (mut nats, mut stanch) = (Nats::new(), Stanch::new());
    nats.start("").await;
    let context = nats.make_stream("ALERTS", "alerts").await;
    for first in (0..ALERTS).step_by(1000) {
        join_all((first..first + 1000).map(async |number| {
            context.publish("alerts", alerts(number..number + 1).into()).await.unwrap().await.unwrap()
        }))
        .await;
    }
    stanch.config["nats"] = json!({"url": nats.url(), "stream": "ALERTS"});
    let began = Instant::now();
    stanch.start().await;
    all_routed(&stanch, ALERTS).await;
    println!("JetStream: {:.0} alerts/s stored and routed", ALERTS as f64 / began.elapsed().as_secs_f64());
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
async fn load(url: &str, per_request: usize) -> f64 {
    let (address, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let request = |first: usize| {
        let body = alerts(first..ALERTS.min(first + per_request));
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

/// A daemon whose playbook has no probes, and whose model runs these commands, one a turn, and then reports.
async fn with_a_model(commands: &[&str]) -> (Stanch, ScriptedModel) {
    let read = |command| Reply::call("ssh_execute", json!({"command": command, "reason": "Look"}));
    let turns = commands.iter().map(read).chain([Reply::call("report", json!({"cause": "It is fine."}))]);
    let (mut stanch, model) = (Stanch::new(), ScriptedModel::turns(turns.collect()).await);
    stanch.write("playbooks/bare.yaml", "{name: bare, target: host}");
    stanch.write("rules/bare.yaml", "rules: [{name: bare, match: ['alertname=Bare'], playbook: bare}]");
    stanch.config["limits"] = no_storms();
    stanch.config["limits"]["model_requests_per_minute"] = json!(100_000);
    stanch.use_model(&model);
    stanch.start().await;
    (stanch, model)
}

/// From sending the webhook to the session's last event.
async fn investigate(stanch: &Stanch, run: usize) -> Duration {
    let began = jiff::Timestamp::now();
    let id = stanch.fire(json!({"alertname": "Bare", "instance": "localhost", "run": run.to_string()})).await;
    let session = stanch.wait_for(&id, "done").await;
    assert_eq!(session["outcome"], "diagnosed");
    let ended = session["events"].as_array().unwrap().last().unwrap()["at"].as_str().unwrap();
    began.duration_until(ended.parse().unwrap()).unsigned_abs()
}

async fn five_steps() {
    let (stanch, model) = with_a_model(&["uptime", "df -h", "free -m", "uname -a", "cat /proc/loadavg"]).await;
    let mut times = Vec::new();
    for run in 0..RUNS {
        times.push(investigate(&stanch, run).await);
    }
    report("an investigation of five steps", times);
    let bytes = model.requests().iter().map(|request| request.bytes).sum::<usize>() / RUNS;
    println!("  {bytes} bytes sent in each; peak {} MiB", stanch.peak_mib());
}

async fn big_log(megabytes: usize) {
    let line =
        |number: usize| format!("2027-01-02T03:{number} INFO served GET /api/cart/{number} in {} ms\n", number % 90);
    let (lines, log) = (String::from_iter((0..15_000).map(line)), tempfile::NamedTempFile::new().unwrap());
    let half = lines.repeat(megabytes * 500_000 / lines.len());
    std::fs::write(&log, format!("{half}FATAL the ledger is corrupt\n{half}")).unwrap();
    let (stanch, model) = with_a_model(&[&format!("cat {}", log.path().display())]).await;
    let (took, sent) = (investigate(&stanch, 0).await, &model.requests()[1]);
    assert!(sent.last_text().contains("FATAL the ledger"));
    println!("a log of {megabytes} MB: {took:.1?}, {} bytes sent, peak {} MiB", sent.bytes, stanch.peak_mib());
}
