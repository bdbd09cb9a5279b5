//! The other tests prove little unless the fakes refuse what the real services refuse, and the lab is real.

#![allow(clippy::unwrap_used, clippy::panic)]

mod support;

use serde_json::{Value, json};

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

async fn post(url: String, token: &str, body: &Value) -> (u16, Value) {
    let response = client().post(url).bearer_auth(token).json(body).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

mod fake_slack {
    use futures_util::{SinkExt, StreamExt};
    use tokio::net::TcpStream;
    use tokio_tungstenite::tungstenite::Message as Frame;
    use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

    use super::support::slack::{APP_TOKEN, BOT_ID, BOT_TOKEN, CHANNEL, FakeSlack};
    use super::*;

    type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

    async fn chat(slack: &FakeSlack, method: &str, mut body: Value) -> Value {
        body.as_object_mut().unwrap().entry("channel").or_insert(CHANNEL.into());
        post(format!("{}/chat.{method}", slack.url()), BOT_TOKEN, &body).await.1
    }

    fn section(text: &str) -> Value {
        json!({"type": "section", "text": {"type": "mrkdwn", "text": text}})
    }

    fn preformatted(text: &str) -> Value {
        let part = json!({"type": "rich_text_preformatted", "elements": [{"type": "text", "text": text}]});
        json!({"type": "rich_text", "elements": [part]})
    }

    fn button(label: &str, value: &str) -> Value {
        json!({"type": "button", "action_id": "go", "value": value, "text": {"type": "plain_text", "text": label}})
    }

    async fn connect(slack: &FakeSlack) -> (Socket, String) {
        let (_, opened) = post(format!("{}/apps.connections.open", slack.url()), APP_TOKEN, &json!({})).await;
        let url = opened["url"].as_str().unwrap();
        let (mut socket, _) = connect_async(url).await.unwrap();
        assert_eq!(receive(&mut socket).await["type"], "hello");
        (socket, url.to_owned())
    }

    async fn receive(socket: &mut Socket) -> Value {
        serde_json::from_str(socket.next().await.unwrap().unwrap().to_text().unwrap()).unwrap()
    }

    async fn acknowledge(socket: &mut Socket) -> Value {
        let envelope = receive(socket).await;
        socket.send(Frame::text(json!({"envelope_id": envelope["envelope_id"]}).to_string())).await.unwrap();
        envelope["payload"].clone()
    }

    #[tokio::test]
    async fn refuses_invalid_calls() {
        let slack = FakeSlack::start().await;
        let posted = chat(&slack, "postMessage", json!({"blocks": [preformatted("ls")]})).await;
        let ts = &posted["ts"];
        let cases = [
            ("postMessage", json!({"channel": "C9", "text": "x"}), "channel_not_found"),
            ("postMessage", json!({"text": ""}), "no_text"),
            ("postMessage", json!({"text": "x", "thread_ts": "1.000000"}), "thread_not_found"),
            ("postMessage", json!({"blocks": vec![section(&"x".repeat(3000)); 5]}), "msg_blocks_too_long"),
            ("postEphemeral", json!({"text": "x", "user": "alice"}), "user_not_found"),
            ("update", json!({"ts": "1.000000", "text": "x"}), "message_not_found"),
            ("update", json!({"ts": ts, "text": "x".repeat(4001), "blocks": [preformatted("ls")]}), "msg_too_long"),
            ("update", json!({"ts": ts, "blocks": [section("x")]}), "block_mismatch"),
        ];
        for (method, body, error) in &cases {
            assert_eq!(chat(&slack, method, body.clone()).await["error"], *error);
        }
        assert_eq!(slack.refusals().len(), cases.len());
        assert_eq!(slack.messages().iter().map(|message| message.edits).collect::<Vec<_>>(), [0]);

        for (token, error) in [(APP_TOKEN, "not_allowed_token_type"), ("xoxb-other", "invalid_auth")] {
            assert_eq!(post(format!("{}/auth.test", slack.url()), token, &json!({})).await.1["error"], error);
        }
    }

    #[tokio::test]
    async fn holds_blocks_to_their_limits() {
        let slack = FakeSlack::start().await;
        let actions = |buttons: &[Value]| json!({"type": "actions", "elements": buttons});
        let word = json!({"type": "plain_text", "text": "x"});
        let sized = |over: usize| {
            let text = |limit: usize| "é".repeat(limit + over);
            [
                json!([section(&text(3000))]),
                json!([{"type": "header", "text": {"type": "plain_text", "text": text(150)}}]),
                json!([{"type": "context", "elements": vec![&word; 10 + over]}]),
                json!([actions(&[button(&text(75), "x")])]),
                json!([actions(&[button("x", &text(2000))])]),
                json!(vec![json!({"type": "divider"}); 50 + over]),
            ]
        };
        let malformed = [
            json!([section("")]),
            json!([preformatted("")]),
            json!([actions(&[button("a", "x"), button("b", "x")])]),
            json!([{"type": "divider", "block_id": "a"}, {"type": "divider", "block_id": "a"}]),
            json!([{"type": "section", "text": {"type": "plain_text", "text": "x", "verbatim": true}}]),
        ];
        for blocks in sized(0) {
            assert_eq!(chat(&slack, "postMessage", json!({"blocks": blocks})).await["ok"], true, "{blocks}");
        }
        for blocks in sized(1).into_iter().chain(malformed) {
            let answer = chat(&slack, "postMessage", json!({"blocks": blocks})).await;
            assert_eq!(answer["error"], "invalid_blocks", "{blocks}");
        }
    }

    #[tokio::test]
    async fn notices_mentions_and_unfurls() {
        let slack = FakeSlack::start().await;
        let verbatim = json!({"type": "section", "text": {"type": "mrkdwn", "text": "@here", "verbatim": true}});
        let blocks = [verbatim, preformatted("<@U1> &amp; http://a.example")];
        let quiet = json!({"text": "&lt;!here&gt;", "blocks": blocks, "unfurl_links": false});
        chat(&slack, "postMessage", quiet).await;
        assert_eq!(slack.messages()[0].all_text(), "<!here>\n@here\n<@U1> &amp; http://a.example");
        assert!(slack.mentions().is_empty() && slack.unfurled().is_empty());

        let loud = json!({"text": "<@U1> http://a.example", "blocks": [section("hey @channel")]});
        let posted = chat(&slack, "postMessage", loud).await;
        chat(&slack, "update", json!({"ts": posted["ts"], "text": "<@U2>"})).await;
        assert_eq!(slack.mentions(), ["<!channel>", "<@U1>", "<@U2>"]);
        assert_eq!(slack.mentions_in_posts(), ["<!channel>", "<@U1>"]);
        assert_eq!(slack.unfurled().len(), 1);
    }

    #[tokio::test]
    async fn throttles_and_goes_down() {
        let slack = FakeSlack::start().await;
        let body = json!({"channel": CHANNEL, "text": "x"});
        let status = async || post(format!("{}/chat.postMessage", slack.url()), BOT_TOKEN, &body).await.0;
        slack.rate_limit_next(1, 2);
        assert_eq!([status().await, status().await], [429, 200]);
        slack.set_down(true);
        assert_eq!(status().await, 503);
        assert_eq!((slack.messages().len(), slack.requests().len(), slack.refusals().len()), (1, 3, 0));
    }

    #[tokio::test]
    async fn delivers_echoes_clicks_and_replies() {
        let slack = FakeSlack::start().await;
        let (mut socket, _) = connect(&slack).await;
        chat(&slack, "postMessage", json!({"blocks": [{"type": "actions", "elements": [button("Go", "7")]}]})).await;
        assert_eq!(acknowledge(&mut socket).await["event"]["bot_id"], BOT_ID);

        let message = &slack.messages()[0];
        let ((), click) = tokio::join!(slack.click("U1", message, "Go"), acknowledge(&mut socket));
        assert_eq!([&click["user"]["id"], &click["actions"][0]["value"]], ["U1", "7"]);

        let (ts, reply) = tokio::join!(slack.reply("U1", &message.ts, "a < b"), acknowledge(&mut socket));
        assert_eq!(reply["event"]["text"], "a &lt; b");
        assert!(ts > message.ts);
    }

    #[tokio::test]
    async fn sockets_answer_pings_end_and_are_not_reused() {
        let slack = FakeSlack::start().await;
        let (mut socket, url) = connect(&slack).await;
        assert!(connect_async(url).await.is_err());
        socket.send(Frame::Ping("hi".into())).await.unwrap();
        assert!(socket.next().await.unwrap().unwrap().is_pong());

        slack.disconnect("refresh_requested");
        assert_eq!(receive(&mut socket).await["reason"], "refresh_requested");
        assert!(socket.next().await.unwrap().unwrap().is_close());

        let (mut socket, _) = connect(&slack).await;
        slack.drop_sockets();
        assert!(socket.next().await.unwrap().is_err());
    }
}

mod scripted_model {
    use super::support::model::{KEY, Reply, ScriptedModel};
    use super::*;

    async fn complete(model: &ScriptedModel, key: &str, body: Value) -> (u16, Value) {
        post(format!("{}/chat/completions", model.url()), key, &body).await
    }

    #[tokio::test]
    async fn takes_only_a_whole_unedited_transcript() {
        let model = ScriptedModel::turns(vec![Reply::call("look", json!({})), Reply::text("done")]).await;
        let ask = async |messages: Value| complete(&model, KEY, json!({"model": "m", "messages": messages})).await;
        let user = json!({"role": "user", "content": "why?"});
        let turn = ask(json!([user])).await.1["choices"][0]["message"].clone();
        let result = json!({"role": "tool", "tool_call_id": turn["tool_calls"][0]["id"], "content": "seen"});
        let rebuilt = json!({"role": "assistant", "content": null, "tool_calls": turn["tool_calls"]});

        let broken = [
            json!([user, turn]),
            json!([user, turn, user, result]),
            json!([user, result]),
            json!([user, turn, result, result]),
            json!([user, rebuilt, result]),
        ];
        for messages in &broken {
            assert_eq!(ask(messages.clone()).await.0, 400, "{messages}");
        }
        assert_eq!(model.refusals().len(), broken.len());
        assert_eq!(ask(json!([user, turn, result])).await.1["choices"][0]["message"]["content"], "done");
        assert_eq!(model.requests().last().unwrap().last_text(), "seen");
    }

    #[tokio::test]
    async fn refuses_a_wrong_key_no_model_and_bad_tools() {
        let model = ScriptedModel::turns(Vec::new()).await;
        let messages = json!([{"role": "user", "content": "why?"}]);
        let with_tool = |name: &str, property: Value| {
            let function = json!({"name": name, "parameters": {"type": "object", "properties": {"a": property}}});
            json!({"model": "m", "messages": messages, "tools": [{"type": "function", "function": function}]})
        };
        let valid = with_tool("look", json!({"type": "string"}));
        assert_eq!(complete(&model, KEY, valid.clone()).await.0, 200);
        let (status, body) = complete(&model, "sk-other", valid).await;
        assert_eq!((status, body["error"]["code"].as_str()), (401, Some("invalid_api_key")));

        for (request, param) in [
            (json!({"messages": messages}), "model"),
            (with_tool("host.look", json!({"type": "string"})), "tools.name"),
            (with_tool("look", json!({"type": "array"})), "tools.look"),
        ] {
            let (status, body) = complete(&model, KEY, request).await;
            assert_eq!((status, body["error"]["param"].as_str()), (400, Some(param)));
        }
    }
}

mod lab {
    use std::process::Stdio;

    use axum::http::HeaderMap;
    use axum::{Json, Router};
    use tokio::process::Command;

    use super::support::host::{KeyKind, LabHost};
    use super::support::monitoring::{Alertmanager, Prometheus};
    use super::support::wait::until;
    use super::*;

    const SHOP: &str = "[Service]\nExecStart=/bin/sh -c 'echo open for business; exec sleep infinity'\n";

    fn ssh(host: &LabHost, user: &str, command: &str) -> Command {
        let mut ssh = Command::from(support::programs::command("ssh"));
        ssh.args(["-F", "none", "-oBatchMode=yes", "-oIdentitiesOnly=yes", "-oUpdateHostKeys=no"])
            .arg(format!("-oUserKnownHostsFile={}", host.known_hosts_file().display()))
            .arg(format!("-oIdentityFile={}", host.key_file().display()))
            .args(["-p", &host.ssh_port.to_string(), "-l", user, "127.0.0.1", command])
            .stdin(Stdio::null())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        ssh
    }

    async fn succeeds(mut command: Command) -> bool {
        command.output().await.unwrap().status.success()
    }

    #[tokio::test]
    #[ignore = "needs the lab: run ./tests/run"]
    async fn only_sudo_changes_a_unit_over_ssh() {
        let host = LabHost::boot().await;
        host.install_unit("shop.service", SHOP).await;
        assert!(!succeeds(ssh(&host, "stanch", "systemctl start shop")).await);
        assert!(!succeeds(ssh(&host, "nosudo", "sudo -n systemctl start shop")).await);
        assert!(succeeds(ssh(&host, "stanch", "sudo -n systemctl start shop")).await);
        assert!(succeeds(ssh(&host, "nosudo", "systemctl is-active shop")).await);
        assert_eq!(host.ssh_logins().await, 4);
        let read_log = "journalctl -u shop | grep 'open for business'";
        until("the unit's log", async || succeeds(ssh(&host, "stanch", read_log)).await.then_some(())).await;
    }

    #[tokio::test]
    #[ignore = "needs the lab: run ./tests/run"]
    async fn restarting_sshd_drops_connections_and_every_host_key_works() {
        let host = LabHost::boot().await;
        let mut open = ssh(&host, "stanch", "sleep infinity").spawn().unwrap();
        until("the login", async || (host.ssh_logins().await == 1).then_some(())).await;
        host.restart_sshd().await;
        assert_eq!(open.wait().await.unwrap().code(), Some(255));

        for kind in [KeyKind::Ed25519, KeyKind::Ecdsa, KeyKind::Rsa] {
            let line = format!("[127.0.0.1]:{} {}\n", host.ssh_port, host.host_public_key(kind));
            std::fs::write(host.known_hosts_file(), line).unwrap();
            assert!(succeeds(ssh(&host, "stanch", "true")).await, "{kind:?}");
        }
    }

    #[tokio::test]
    #[ignore = "needs the lab: run ./tests/run"]
    async fn hosts_are_apart_from_each_other_and_from_the_machine() {
        let (one, other) = tokio::join!(LabHost::boot(), LabHost::boot());
        assert_eq!(one.must("cat /proc/1/comm; systemctl is-system-running").await, "systemd\nrunning\n");
        one.write_file("/srv/note", "it's here").await;
        assert_eq!(one.must("cat /srv/note").await, "it's here");
        other.must("test ! -e /srv/note").await;

        let writable = one.must("findmnt --list --noheadings --options rw --output FSTYPE").await;
        let in_memory = ["tmpfs", "proc", "devpts", "mqueue", "cgroup2"];
        assert!(writable.lines().all(|kind| in_memory.contains(&kind)), "{writable}");
    }

    #[tokio::test]
    #[ignore = "needs the lab: run ./tests/run"]
    async fn real_faults_reach_a_webhook_and_resolve() {
        let (sender, mut received) = tokio::sync::mpsc::unbounded_channel();
        let webhook = move |headers: HeaderMap, Json(body): Json<Value>| async move {
            assert_eq!(headers["authorization"], "Bearer secret");
            sender.send(format!("{} {}", body["groupLabels"]["alertname"], body["status"]).replace('"', "")).unwrap();
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().route("/", axum::routing::post(webhook))).into_future());

        let host = LabHost::boot().await;
        let exporter = format!("127.0.0.1:{}", host.start_node_exporter().await);
        let rules = json!({"groups": [{"name": "lab", "rules": [
            {"alert": "UnitFailed", "expr": "node_systemd_unit_state{name='shop.service',state='failed'} == 1"},
            {"alert": "DiskFull", "expr": "node_filesystem_avail_bytes{mountpoint='/srv/data'} == 0"},
        ]}]});
        let alertmanager = Alertmanager::start(&url, "secret").await;
        let _prometheus = Prometheus::start(&exporter, &rules.to_string(), &alertmanager).await;

        let mut seen = Vec::new();
        let mut expect = async |wanted: &str| {
            until(wanted, async || {
                seen.extend(received.try_recv());
                seen.iter().any(|line| line == wanted).then_some(())
            })
            .await;
        };
        host.install_unit("shop.service", SHOP).await;
        host.mount_small_disk("/srv/data", 1).await;
        host.must("systemctl start shop; systemctl kill -s KILL shop; fallocate -l 1M /srv/data/big").await;
        expect("UnitFailed firing").await;
        expect("DiskFull firing").await;
        host.must("systemctl restart shop").await;
        expect("UnitFailed resolved").await;
    }
}
