//! Times each page and list with 100,000 sessions stored. `docs/performance.md` has the method and the figures.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use serde_json::json;
use support::{daemon::Stanch, wait::until};

const SESSIONS: usize = 100_000;
const AT_A_TIME: usize = 500;
const RUNS: usize = 11;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (mut stanch, began) = (Stanch::new(), Instant::now());
    stanch.config["hosts"] = json!([{"match": ["web-*"], "local": true}]);
    stanch.config["people"]["dana"] = json!({"role": "approver", "hosts": ["web-7"]});
    stanch.config["limits"] =
        json!({"storm": {"window": "0s"}, "sessions_per_minute": 10_000_000, "open_sessions": 10_000, "workers": 64});
    stanch.write("playbooks/note.yaml", "{name: note, target: host, findings: [{when: 'true', say: Noted.}]}");
    stanch.write("rules/note.yaml", "rules: [{name: note, match: [team=web], playbook: note}]");
    stanch.start().await;
    for batch in 0..SESSIONS / AT_A_TIME {
        let alert = |host| json!({"labels": {"alertname": format!("Fault{batch}"), "team": "web", "instance": format!("web-{host}")}});
        stanch.push((0..AT_A_TIME).map(alert).collect()).await;
        stanch.routed().await;
        until("them to end", async || (stanch.get("/api/now").await["open"] == 0).then_some(())).await;
    }
    let newest = stanch.get("/api/sessions").await;
    println!("{} sessions, made in {:.0?}", newest["total"], began.elapsed());
    let session = format!("/sessions/{}", newest["items"][0]["id"].as_str().unwrap());
    let pages = "/ /new /history /history?q=nothing-has-this /history?outcome=fixed /alerts /alerts?q=nothing-has-this \
        /audit /trends /api/now /api/sessions /api/alerts /api/approvals /api/audit /api/trends?days=90";
    for page in pages.split(' ').chain(["/rules", &session]) {
        time(&stanch, "alice", page).await;
    }
    for page in ["/", "/history", "/alerts", "/trends"] {
        time(&stanch, "dana", page).await;
    }
    println!("peak {} MiB", stanch.peak_mib());
}

async fn time(stanch: &Stanch, person: &str, page: &str) {
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let (token, mut times) = (stanch.token(person), Vec::<Duration>::new());
    for _ in 0..RUNS {
        let began = Instant::now();
        let response = http.get(stanch.url(page)).bearer_auth(&token).send().await.unwrap();
        response.error_for_status().unwrap().bytes().await.unwrap();
        times.push(began.elapsed());
    }
    let first = times[0];
    times.sort();
    println!("{person} {page}: first {first:.1?}, median {:.1?}", times[RUNS / 2]);
}
