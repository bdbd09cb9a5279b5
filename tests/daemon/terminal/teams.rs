//! A lead and its sub-agents.

use std::time::Duration;

use serde_json::{Value, json};

use super::scripted;
use crate::{
    fixture::{FIX, assert_says, runs},
    support::{
        agent::{host_of, in_a_team},
        daemon::Stanch,
        model::{Reply, Request, ScriptedModel},
        terminal::{CTRL_C, Terminal},
        wait::{free_port, until},
    },
};

const TEAM: [&str; 5] = ["ask", "--team", "--host", "web-*", "Which differs?"];

/// Not yet started. Where `odd` gives no reply, the model does as it is told.
async fn fleet(
    size: usize,
    odd: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
) -> (Stanch, ScriptedModel) {
    let (mut stanch, model) = scripted(|stanch| {
        let command = stanch.expand("cat $WORK/HOST");
        move |request: &Request| odd(request).unwrap_or_else(|| in_a_team(&command, request))
    })
    .await;
    let hosts: Vec<_> = (1..=size).map(|number| format!("web-{number}")).collect();
    hosts.iter().for_each(|host| stanch.write(&format!("work/{host}"), &format!("version of {host}")));
    stanch.config["hosts"] = json!([{"match": hosts, "local": true}, {"match": ["db-1"], "local": true}]);
    stanch.write_config();
    (stanch, model)
}

fn is_on(request: &Request, host: &str) -> bool {
    host_of(request).as_deref() == Some(host)
}

async fn sessions(stanch: &Stanch) -> Vec<Value> {
    stanch.get("/api/sessions").await["items"].as_array().unwrap().clone()
}

#[tokio::test]
async fn a_team_completes_with_one_worker_and_each_has_a_fresh_transcript() {
    let (mut stanch, model) = fleet(8, |_| None).await;
    stanch.config["limits"] = json!({"workers": 1});
    stanch.start().await;
    let (status, screen) = Terminal::open(&stanch, &TEAM).exits().await;
    assert_says(&screen, &["on a team of 8", "web-8: version of web-8", "They are compared.", "8 of 8 reported"]);
    let requests = model.requests();
    assert_eq!((status, requests.len(), model.refusals().len()), (0, 2 + 2 * 8, 0));
    for request in requests.iter().filter(|request| is_on(request, "web-3")) {
        assert_says(&request.all_text(), &["Which differs?", "Give the version."]);
        assert!(!request.all_text().contains("web-4") && !request.tool_names().contains(&"delegate".into()));
    }
    assert_says(&requests[17].last_text(), &["version of web-1", "version of web-8"]);
    let listed = sessions(&stanch).await;
    assert_eq!(
        listed.iter().filter(|session| session["lead"] == listed[8]["id"] && session["state"] == "done").count(),
        8
    );
}

#[tokio::test]
async fn those_that_fail_are_named_and_the_rest_go_on() {
    let (mut stanch, model) = fleet(3, |request| match host_of(request)?.as_str() {
        "web-2" => Some(Reply::error(401, "invalid_api_key", "No such key")),
        "web-3" => Some(Reply::text("All is well, I suppose.")),
        _ => None,
    })
    .await;
    // The glob finds the host that only `known_hosts` names. Nothing listens for it.
    let key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";
    let (port, hosts) = (free_port(), stanch.path("known_hosts"));
    stanch.write("known_hosts", &format!("# ours\r\n[127.0.0.1]:{port} {key}\r\n@revoked 127.0.0.2 {key}\r\n"));
    let ssh = json!({"user": "stanch", "port": port, "agent": stanch.path("no-agent"), "known_hosts": hosts});
    let more = [
        json!({"match": ["127.0.0.0/30"], "ssh": ssh}),
        json!({"match": ["web-5"], "local": true, "withhold": ["model"]}),
    ];
    stanch.config["hosts"].as_array_mut().unwrap().extend(more);
    stanch.start().await;
    let asked = stanch.cli(&["ask", "--team", "--host", "web-*,127*", "Which differs?"]).await;
    let failures = [
        "web-2 failed: The model stopped",
        "web-3 failed: It read nothing",
        "web-5 failed: No model",
        "127.0.0.1 failed: ",
    ];
    assert_says(&asked.stdout, &failures);
    assert_says(&asked.stdout, &["They are compared.", "1 of 5 reported · failed: web-2, web-3, web-5, 127.0.0.1"]);
    assert_says(&model.requests().last().unwrap().last_text(), &["version of web-1", "web-2\nFAILED"]);
    assert_eq!(stanch.cli(&["ask", "--team", "--host", "web-2,web-5", "Which?"]).await.status, 1, "none reported");
    assert_eq!(stanch.cli(&["ask", "--host", "127.0.0.1", "--team", "Why?"]).await.status, 1);
}

#[tokio::test]
async fn a_team_only_reads_and_stays_on_its_targets() {
    let mut stanch = crate::fixture::broken();
    let fix = json!({"command": stanch.expand(FIX), "reason": "Mend it"});
    let model = ScriptedModel::start(move |request| match (host_of(request), request.turn()) {
        (Some(_), 0) => Reply::calls(vec![
            ("ssh_execute", json!({"command": "echo", "reason": "x"})),
            ("ssh_execute", fix.clone()),
            ("delegate", json!({"task": "More"})),
        ]),
        (None, 0) => Reply::calls(vec![
            ("ssh_execute", fix.clone()),
            ("delegate", json!({"exceptions": [{"target": "db-1", "task": "Look"}]})),
        ]),
        (None, 1 | 2) => Reply::call("delegate", json!({"task": "Look"})),
        _ => Reply::text("Over."),
    })
    .await;
    stanch.use_model(&model);
    stanch.config["hosts"][0]["match"] = json!(["web-1", "web-2", "db-1"]);
    stanch.start().await;
    assert_says(&stanch.cli(&TEAM).await.stdout, &["`db-1` is not one of the team's targets", "has had its task"]);
    let told: String =
        model.requests().iter().filter(|request| is_on(request, "web-1")).map(Request::all_text).collect();
    assert_says(&told, &["a team only reads", "there is no such tool"]);
    let listed = sessions(&stanch).await;
    assert_eq!((listed.len(), runs(&stanch), &stanch.get("/api/approvals").await["total"]), (3, 0, &json!(0)));
    let member = stanch.cli(&["ask", "--resume", listed[0]["id"].as_str().unwrap(), "Mend it."]).await;
    assert_says(&member.stderr, &["It is a sub-agent. Ask its lead"]);
}

#[tokio::test]
async fn a_lead_that_does_not_delegate_cannot_answer_unseen_and_a_follow_up_may_ask_some() {
    let (stanch, model) = fleet(2, |request| match request.turn() {
        _ if host_of(request).is_some() => None,
        0 => Some(Reply::text("I guess web-1.")),
        2 => Some(Reply::call("delegate", json!({"exceptions": [{"target": "web-2", "task": "Look closer."}]}))),
        _ => None,
    })
    .await;
    let mut terminal = Terminal::open(&stanch, &["ask"]);
    terminal.answer("stanch>", "/team web-*").await;
    terminal.answer("web-*>", "Which differs?").await;
    for words in ["2 sub-agents, which the lead did not brief", "They are compared.", "2 of 2 reported"] {
        terminal.shows(words).await;
    }
    assert!(!terminal.screen().contains("I guess"));
    terminal.answer("web-*>", "Why?").await;
    for words in ["web-2: Look closer.", "web-2: version of web-2", "1 of 1 reported"] {
        terminal.shows(words).await;
    }
    assert_eq!(model.refusals(), Vec::<String>::new());
}

#[tokio::test]
async fn sub_agents_share_the_leads_budget() {
    let endless = |request: &Request| {
        let command = format!("seq {0}000 {0}100", request.turn() + 1);
        host_of(request).map(|_| Reply::call("ssh_execute", json!({"command": command, "reason": "More"})))
    };
    let (mut stanch, _model) = fleet(4, endless).await;
    stanch.config["limits"] = json!({"tokens_per_session": 20_000, "rounds": 100});
    stanch.start().await;
    assert_says(&stanch.cli(&TEAM).await.stdout, &["its share of the team's budget of 20000"]);
    let spent: u64 = sessions(&stanch).await.iter().map(|session| session["tokens"].as_u64().unwrap()).sum();
    assert!((10_000..26_000).contains(&spent), "{spent}");
}

#[tokio::test]
async fn the_lead_merges_even_if_its_team_has_overspent_but_hears_nothing_that_is_since_withheld() {
    let (mut stanch, model) = fleet(4, |request| {
        (host_of(request).is_some() && request.turn() == 1).then(|| Reply::text(&"word ".repeat(4000)))
    })
    .await;
    stanch.config["limits"] = json!({"tokens_per_session": 15_000});
    stanch.start().await;
    let asked = stanch.cli(&TEAM).await.stdout;
    assert_says(&asked, &["They are compared.", "4 of 4 reported"]);
    let (id, requests) = (&asked["Session ".len()..][..10], model.requests().len());
    assert_says(&stanch.cli(&["ask", "--resume", id, "Why?"]).await.stdout, &["budget of 15000 is spent"]);
    stanch.config["limits"] = json!({});
    stanch.config["hosts"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({"match": ["web-2"], "local": true, "withhold": ["model"]}));
    stanch.reload().await;
    assert_says(&stanch.cli(&["ask", "--resume", id, "Why?"]).await.stdout, &["`withhold`"]);
    assert_eq!(model.requests().len(), requests);
}

#[tokio::test]
async fn a_detached_team_survives_a_restart_and_show_attaches() {
    let first_time = std::sync::atomic::AtomicBool::new(true);
    let (mut stanch, model) = fleet(3, move |request| {
        let hangs = is_on(request, "web-3") && first_time.swap(false, std::sync::atomic::Ordering::SeqCst);
        hangs.then(|| Reply::text("Late.").after(Duration::from_secs(600)))
    })
    .await;
    stanch.start().await;
    let id = stanch.cli(&[&TEAM[..], &["--detach"]].concat()).await.stdout;
    let mut terminal = Terminal::open(&stanch, &["show", "--follow", id.trim_end_matches('\n')]);
    terminal.spins("2 of 3 have reported").await;
    until("the request that hangs", async || model.requests().into_iter().find(|request| is_on(request, "web-3")))
        .await;
    let mut other = Terminal::open(&stanch, &["show", "-f", &id[..4]]);
    other.spins("2 of 3 have reported").await;
    assert_says(&stanch.cli(&["ask", "--resume", &id[..4], "And the disk?"]).await.stderr, &["Its team is at work"]);
    other.press(CTRL_C).await;
    other.exits().await;
    stanch.kill_9().await;
    stanch.start().await;
    let (status, screen) = terminal.exits().await;
    assert_says(&screen, &["web-3: version of web-3", "3 of 3 reported"]);
    assert_eq!((status, sessions(&stanch).await.len(), screen.matches("version of web-1").count()), (0, 4, 1));
}

#[tokio::test]
async fn sub_agents_wait_in_the_ordinary_queue_and_ctrl_c_cancels_them_all() {
    let (mut stanch, _model) = fleet(4, |_| None).await;
    stanch.config["limits"] = json!({"sessions_per_minute": 2});
    stanch.start().await;
    let mut terminal = Terminal::open(&stanch, &TEAM);
    terminal.spins("1 of 4 have reported").await;
    assert_eq!(stanch.get("/api/sessions?state=queued").await["total"], 3);
    terminal.press(CTRL_C).await;
    assert_eq!(terminal.exits().await.0, 1);
    until("all to end", async || (stanch.get("/api/sessions?outcome=cancelled").await["total"] == 4).then_some(()))
        .await;
}

#[tokio::test]
async fn a_team_is_seen_only_by_those_who_see_all_its_targets() {
    let (mut stanch, _model) = fleet(3, |_| None).await;
    stanch.config["people"]["dana"] = json!({"role": "operator", "hosts": ["web-1", "web-2"]});
    stanch.start().await;
    let ask = async |person| stanch.cli(&[&TEAM[..], &["--as", person]].concat()).await.stdout;
    let (wide, own) = (ask("alice").await, ask("dana").await);
    assert_says(&own, &["2 of 2 reported"]);
    let (dana, id) = (stanch.token("dana"), |printed: &str| printed["Session ".len()..][..10].to_owned());
    let listed = stanch.get_as(&dana, "/api/sessions").await.1["items"].as_array().unwrap().clone();
    assert_eq!(
        Vec::from_iter(listed.iter().filter(|session| session["lead"].is_null()).map(|lead| &lead["id"])),
        [&id(&own)]
    );
    assert_eq!(listed.len(), 3, "nor are the other team's sub-agents on her own hosts");
    assert_eq!(stanch.get_as(&dana, &format!("/api/sessions/{}/timeline", id(&wide))).await.0, 404);
    let beyond = json!({"team": ["host/web-1", "host/web-3"], "query": "Why?"}).to_string();
    assert_eq!(stanch.post_as(&dana, "/api/sessions", beyond).await.0, 403);
}
