//! Who may do and see what.

use reqwest::Method;
use serde_json::json;

use super::{PAGES, answer, ask, mending, request, task};
use crate::{
    fixture::{alert, assert_says, runs},
    support::{daemon::WEBHOOK_TOKEN, programs},
};

/// The least role of each route that a viewer may not use, with a body that it takes.
const GUARDED: [(&str, &str, &str); 19] = [
    ("POST /api/sessions", "operator", r#"{"target": "host/elsewhere", "query": "Look."}"#),
    ("POST /api/sessions/{id}/continue", "operator", r#"{"query": "Why?"}"#),
    ("POST /api/sessions/{id}/plan", "operator", r#"{"do": "go_on"}"#),
    ("GET /api/inventory/check", "operator", ""),
    ("POST /api/sessions/{id}/teach", "operator", r#"{"say": "right"}"#),
    ("POST /api/sessions/{id}/investigate", "operator", "{}"),
    ("POST /api/memory", "operator", r#"{"text": "A fact."}"#),
    ("POST /api/memory/{id}/correct", "operator", r#"{"text": "A fact."}"#),
    ("DELETE /api/memory/{id}", "operator", ""),
    ("POST /api/sessions/{id}/cancel", "operator", "{}"),
    ("POST /api/sessions/{id}/silence", "operator", "{}"),
    ("POST /api/sessions/{id}/unsilence", "operator", "{}"),
    ("POST /api/storms/start", "operator", r#"{"target": "host/localhost"}"#),
    ("POST /api/pause", "operator", "{}"),
    ("GET /api/inventory/{cluster}/{namespace}/pods", "operator", ""),
    ("POST /api/resume", "approver", "{}"),
    ("POST /api/approvals/{id}/approve", "approver", "{}"),
    ("POST /api/approvals/{id}/reject", "approver", "{}"),
    ("DELETE /api/sessions/{id}", "admin", ""),
];

#[tokio::test]
async fn every_route_answers_each_role_as_documented_and_nobody_else() {
    let (mut stanch, _model) = mending().await;
    stanch.start().await;
    let id = task(&stanch, "alice").await;
    let approval = stanch.approval(&id).await;
    let people = [("vera", "viewer"), ("otto", "operator"), ("bob", "approver"), ("alice", "admin")];
    let (document, mut tried) = (stanch.get("/api/openapi.json").await, 0);
    let for_machines = ["/webhook", "/api/v2/alerts", "/healthz", "/readyz", "/metrics"];
    for (rank, (person, _)) in people.iter().enumerate() {
        for (path, methods) in
            document["paths"].as_object().unwrap().iter().filter(|(path, _)| !for_machines.contains(&path.as_str()))
        {
            for (method, operation) in methods.as_object().unwrap() {
                let route = format!("{} {path}", method.to_uppercase());
                let (_, least, body) = *GUARDED.iter().find(|row| row.0 == route).unwrap_or(&("", "viewer", ""));
                assert_eq!(operation["x-role"], least, "{route}");
                let path = path.replace("{id}", if path.contains("approvals") { &approval } else { &id });
                let path =
                    path.replace("{number}", "0").replace(['{', '}'], "").replace("/check", "/check?target=none");
                let request = || request(&stanch, method.to_uppercase().parse().unwrap(), &path).body(body);
                let (status, said) = answer(request().bearer_auth(stanch.token(person))).await;
                let may = people[..=rank].iter().any(|(_, role)| *role == least);
                assert!(status < 500 && status != 401 && (status == 403) != may, "{person}, {route}: {status} {said}");
                for stranger in
                    [request(), request().bearer_auth(WEBHOOK_TOKEN), request().bearer_auth(stanch.token("gone"))]
                {
                    assert_eq!(answer(stranger).await.0, 401, "{route}");
                }
                tried += 1;
            }
        }
    }
    assert!(tried >= 4 * 30, "{tried}");
    for page in PAGES.into_iter().chain(["/find?a=b", "/outputs/x", &format!("/sessions/{id}")]) {
        assert_eq!(answer(request(&stanch, Method::GET, page)).await.0, 303, "{page}");
    }
    for (page, (person, _)) in PAGES.into_iter().flat_map(|page| people.map(|person| (page, person))) {
        let expected = if (page, person) == ("/new", "vera") { 403 } else { 200 };
        assert_eq!(ask(&stanch, person, Method::GET, page).await.0, expected, "{person}, {page}");
    }
    assert_eq!(answer(request(&stanch, Method::GET, "/ws/agent-cli")).await.0, 401);
}

#[tokio::test]
async fn someone_limited_to_other_hosts_sees_and_decides_nothing_of_this_one() {
    let (mut stanch, _model) = mending().await;
    stanch.config["people"]["dana"] = json!({"role": "admin", "hosts": ["db-*"]});
    stanch.start().await;
    let id = stanch.fire(alert()).await;
    let approval = stanch.approval(&id).await;
    assert_eq!(stanch.cli(&["pause", "--target", "host/localhost"]).await.status, 0);
    let lists = "now trends alerts sessions approvals storms pauses audit inventory rules".split(' ');
    for path in lists.map(|list| format!("/api/{list}")).chain(PAGES.map(String::from)) {
        let (_, said) = ask(&stanch, "dana", Method::GET, &path).await;
        assert!(!["localhost", "Broken", &id].iter().any(|word| said.contains(word)), "{path}: {said}");
    }
    for path in [
        "/sessions/ID",
        "/api/sessions/ID",
        "/api/sessions/ID/markdown",
        "/api/sessions/ID/timeline",
        "/api/alerts/find?alertname=Broken",
    ] {
        let path = path.replace("ID", &id);
        assert_eq!(
            (ask(&stanch, "dana", Method::GET, &path).await.0, ask(&stanch, "vera", Method::GET, &path).await.0),
            (404, 200),
            "{path}"
        );
    }
    for (path, body) in [
        (format!("/api/approvals/{approval}/approve"), json!({})),
        (format!("/api/sessions/{id}/cancel"), json!({})),
        (format!("/api/sessions/{id}/continue"), json!({"query": "Why?"})),
        ("/api/sessions".into(), json!({"target": "host/localhost", "query": "Look."})),
        ("/api/pause".into(), json!({})),
        ("/api/resume".into(), json!({"scope": "host/localhost"})),
    ] {
        let (status, said) = stanch.post_as(&stanch.token("dana"), &path, body.to_string()).await;
        assert!(matches!(status, 403 | 404), "{path}: {status} {said}");
    }
    assert_eq!((stanch.approval(&id).await, runs(&stanch)), (approval, 0));
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn schemathesis_finds_no_fault() {
    let (mut stanch, _model) = mending().await;
    stanch.start().await;
    stanch.approval(&stanch.fire(alert()).await).await;
    stanch.write("openapi.json", &stanch.get("/api/openapi.json").await.to_string());
    let mut command = tokio::process::Command::new("python3");
    command.env("PYTHONPATH", programs::root().join("pip")).env("NO_PROXY", "*").current_dir(stanch.path(""));
    command.arg(programs::root().join("pip/bin/schemathesis")).args(["run", "openapi.json", "--url", &stanch.url("")]);
    command.args(["--header", &format!("Authorization: Bearer {}", stanch.token("alice"))]);
    // A schema cannot say which targets are in the inventory, or which text is an alert.
    command.args(
        "--checks all --exclude-checks positive_data_acceptance --seed 1 --max-examples 20 --no-color".split(' '),
    );
    let ran = crate::support::daemon::finished(command.kill_on_drop(true).output().await.unwrap());
    assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
    assert_says(&ran.stdout, &["passed"]);
}

#[tokio::test]
async fn a_limited_persons_task_gets_no_tool_that_reaches_other_targets() {
    let (mut stanch, model) = mending().await;
    stanch.config["loki"] = json!({"url": stanch.url("/no-loki")});
    stanch.config["people"]["dana"] = json!({"role": "operator", "hosts": ["localhost"]});
    stanch.start().await;
    for (person, is_offered) in [("dana", false), ("otto", true)] {
        stanch.approval(&task(&stanch, person).await).await;
        assert_eq!(model.requests().pop().unwrap().tool_names().contains(&"query_logs".into()), is_offered, "{person}");
    }
}
