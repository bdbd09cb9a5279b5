//! The MCP project's own reference servers, by stdio and by HTTP.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::{
    fixture::assert_says,
    model::{investigate, report},
    reasoning::bare,
    support::{daemon::Stanch, model::Reply, programs, relay::Relay, wait::until},
};

fn server(name: &str) -> String {
    programs::root()
        .join(format!("npm/node_modules/@modelcontextprotocol/server-{name}/dist/index.js"))
        .display()
        .to_string()
}

fn call(tool: &str, arguments: Value) -> Reply {
    Reply::call("mcp_call", json!({"tool": tool, "arguments": arguments.to_string(), "reason": "It helps."}))
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_listed_read_runs_at_once_and_any_other_tool_asks_whatever_its_server_says() {
    let mut stanch = bare();
    stanch.config["mcp"] = json!({"files": {"command": ["node", server("filesystem"), "work"], "reads": ["read_*"]}});
    let (state, note) = (stanch.path("work/state"), stanch.path("work/note"));
    let turns = vec![
        Reply::call("mcp_describe", json!({"tool": "files.read_text_file"})),
        call("files.read_text_file", json!({"path": state})),
        call("files.writ_file", json!({})),
        call("files.write_file", json!({"path": note})),
        call("files.write_file", json!({"path": note, "content": "password=hunter2hunter2"})),
        // Its server marks this one as read-only.
        call("files.list_allowed_directories", json!({})),
        call("files.write_file", json!({"path": note, "content": "noted"})),
        report("Noted."),
    ];
    let (model, id) = investigate(&mut stanch, turns).await;
    stanch.decide("alice", &stanch.approval(&id).await, "reject", json!({"reason": "no need"})).await;
    until("the second approval", async || stanch.approval(&id).await.ends_with("-2").then_some(())).await;
    assert_says(
        &stanch.cli(&["show", &id]).await.stdout,
        &["mcp_call files.write_file {", r#""content":"noted"}"#, "cannot tell whether it worked"],
    );
    assert!(!note.exists());
    stanch.approve(&id).await;
    stanch.ends(&id, "unverified").await;
    assert_eq!(stanch.read("work/note"), "noted");

    let requests = model.requests();
    let tools = requests[0].body["tools"].to_string();
    assert!(tools.contains("read_text_file") && !tools.contains("encoding"), "{tools}");
    let expected = [
        "It runs at once. Its arguments: {",
        "broken",
        "did you mean `write_file`",
        "needs the argument `content`",
        "looks like a secret",
    ];
    requests[1..].iter().zip(expected).for_each(|(request, words)| assert_says(&request.last_text(), &[words]));
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_server_inherits_no_secret_and_its_own_is_redacted() {
    let mut stanch = bare();
    let env = json!({"SHOP_LOGIN": {"file": "work/login"}, "SHOP_REGION": "europe-west"});
    stanch.write("work/login", "the-shops-own-word");
    stanch.config["mcp"] =
        json!({"all": {"command": ["node", server("everything"), "stdio"], "env": env, "reads": "get-env"}});
    let (model, id) = investigate(&mut stanch, vec![call("all.get-env", json!({}))]).await;
    stanch.ends(&id, "diagnosed").await;
    let said = model.requests()[1].last_text();
    assert_says(&said, &[r#""SHOP_LOGIN": "[redacted]""#, "europe-west"]);
    assert!(!said.contains("DAEMONS_OWN"), "{said}");
    assert_says(&stanch.cli(&["check", "--live"]).await.stdout, &["These run unasked: get-env"]);
}

/// It would take a port on every interface, so it is given a socket file.
async fn serve_http(stanch: &Stanch) -> tokio::process::Child {
    let socket = stanch.path("mcp.sock");
    let _ = std::fs::remove_file(&socket);
    let mut node = tokio::process::Command::new("node");
    node.args([&server("everything"), "streamableHttp"])
        .env("PORT", &socket)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let child = node.kill_on_drop(true).spawn().unwrap();
    until("the MCP server", async || socket.exists().then_some(())).await;
    child
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn over_http_a_slow_call_times_out_and_a_restarted_or_missing_server_stops_nothing() {
    let mut stanch = bare();
    let (mut node, relay) = (serve_http(&stanch).await, Relay::start(stanch.path("mcp.sock")).await);
    stanch.config["mcp"] = json!({"all": {"url": format!("http://127.0.0.1:{}/mcp", relay.port), "reads": "*"}, "gone": {"command": ["./no-such-program"]}});
    stanch.config["limits"] = json!({"read_timeout": "3s"});
    let sum = || call("all.get-sum", json!({"a": 40, "b": 2}));
    let turns = vec![
        sum(),
        sum(),
        call("all.trigger-long-running-operation", json!({"duration": 60})),
        call("gone.tool", json!({})),
    ];
    let (model, id) = investigate(&mut stanch, turns).await;
    stanch.ends(&id, "diagnosed").await;
    assert_says(&model.requests()[4].all_text(), &["is 42", "deadline of 3s", "the MCP server gone cannot be reached"]);

    node.kill().await.unwrap();
    let _node = serve_http(&stanch).await;
    stanch
        .ends(&stanch.fire(json!({"alertname": "Broken", "instance": "localhost", "again": "yes"})).await, "diagnosed")
        .await;
    assert_says(&model.requests()[7].all_text(), &["is 42"]);
}

#[tokio::test]
async fn a_server_that_will_not_start_says_why_and_shows_no_key() {
    let mut stanch = bare();
    let url = format!("http://127.0.0.1:{}/s/Zq8PathKey/mcp", crate::support::wait::free_port());
    stanch.config["mcp"] = json!({
        "hosted": {"url": url},
        "missing": {"command": ["./no such program"]},
        "shy": {"command": ["sh", "-c", r#"printf 'bad key "%s"\\n' 'ab\"cd12345' >&2"#], "env": {"KEY": "ab\"cd12345"}},
    });
    stanch.write_config();
    let said = stanch.cli(&["check", "--live"]).await.stderr;
    assert_says(
        &said,
        &["hosted cannot be reached", "`./no such program` cannot be started", "saying: bad key \"[redacted]\""],
    );
    assert!(!said.contains("Zq8") && !said.contains("rmcp::"), "{said}");
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_servers_program_ends_at_a_reload_and_at_a_stop() {
    let mut stanch = bare();
    let script = stanch.expand(&format!("echo $$ > $WORK/pid; node {} stdio; sleep 600", server("everything")));
    stanch.config["mcp"] = json!({"all": {"command": ["sh", "-c", script], "reads": "*"}});
    let (_model, id) = investigate(&mut stanch, vec![call("all.echo", json!({"message": "hi"}))]).await;
    stanch.ends(&id, "diagnosed").await;
    let process = |stanch: &Stanch| std::path::Path::new("/proc").join(stanch.read("work/pid").trim());
    let first = process(&stanch);
    stanch.reload().await;
    until("the first to end", async || (!first.exists()).then_some(())).await;
    stanch
        .ends(&stanch.fire(json!({"alertname": "Broken", "instance": "localhost", "again": "yes"})).await, "diagnosed")
        .await;
    assert!(process(&stanch).exists());
    stanch.signal(rustix::process::Signal::TERM);
    stanch.exited().await;
    assert!(!process(&stanch).exists());
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn an_approved_call_outlives_a_reload_while_its_server_starts() {
    let mut stanch = bare();
    let script = format!(
        "touch $WORK/starting; while [ -e $WORK/hold ]; do sleep 0.1; done; exec node {} stdio",
        server("everything")
    );
    stanch.config["mcp"] = json!({"all": {"command": ["sh", "-c", stanch.expand(&script)]}});
    let (_model, id) = investigate(&mut stanch, vec![call("all.get-sum", json!({"a": 40, "b": 2}))]).await;
    stanch.approval(&id).await;
    stanch.write("work/hold", "");
    std::fs::remove_file(stanch.path("work/starting")).unwrap();
    stanch.reload().await;
    stanch.approve(&id).await;
    until("the server to start", async || stanch.path("work/starting").exists().then_some(())).await;
    stanch.reload().await;
    std::fs::remove_file(stanch.path("work/hold")).unwrap();
    assert_says(&stanch.ends(&id, "unverified").await, &["is 42"]);
}
