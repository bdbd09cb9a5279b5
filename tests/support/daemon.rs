//! The real `stanch` binary, with a scratch folder of its own.

use std::{
    fs,
    path::PathBuf,
    process::{ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{
    host::Output,
    model::ScriptedModel,
    slack::FakeSlack,
    wait::{free_port, until},
};

pub const BINARY: &str = env!("CARGO_BIN_EXE_stanch");
pub const WEBHOOK_TOKEN: &str = "the-webhooks-own-word";
pub const ALICE: &str = "U0000000001";
pub const BOB: &str = "U0000000002";
pub const VIEWER: &str = "U0000000003";

pub struct Stanch {
    /// Written out at each start.
    pub config: Value,
    /// A command that ends by running its arguments, for starting the daemon in a namespace.
    pub wrapper: Vec<String>,
    port: u16,
    child: Option<Child>,
    http: reqwest::Client,
    folder: TempDir,
}

impl Stanch {
    /// Not yet started. Its inventory is this machine.
    pub fn new() -> Self {
        let port = free_port();
        let config = json!({
            "listen": format!("127.0.0.1:{port}"),
            "webhook": {"token": WEBHOOK_TOKEN},
            "rules": ["rules"],
            "playbooks": ["playbooks"],
            "hosts": [{"match": ["localhost"], "local": true}],
            "people": {
                "alice": {"role": "admin", "slack": ALICE},
                "bob": {"role": "approver", "slack": BOB},
                "vera": {"role": "viewer", "slack": VIEWER},
            },
            "defaults": {"hold": "0s"},
        });
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0).build().unwrap();
        let stanch = Self { config, wrapper: Vec::new(), port, child: None, http, folder: TempDir::new().unwrap() };
        for name in ["rules", "playbooks", "work", "data"] {
            fs::create_dir(stanch.path(name)).unwrap();
        }
        stanch
    }

    pub fn use_slack(&mut self, slack: &FakeSlack) {
        self.config["channels"] = json!({"oncall": {"slack": {
            "channel": FakeSlack::CHANNEL, "bot_token": FakeSlack::BOT_TOKEN, "app_token": FakeSlack::APP_TOKEN, "url": slack.url(),
        }}});
    }

    pub fn use_model(&mut self, model: &ScriptedModel) {
        self.config["model"] =
            json!({"api": "openai-chat", "url": model.url(), "name": "scripted", "key": ScriptedModel::KEY});
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `$WORK` in `text` becomes the folder that commands may play in.
    pub fn expand(&self, text: &str) -> String {
        text.replace("$WORK", self.path("work").to_str().unwrap())
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), self.expand(text)).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn write_config(&self) {
        self.write("stanch.yaml", &serde_json::to_string_pretty(&self.config).unwrap());
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(arguments)
            .current_dir(self.folder.path())
            .env_remove("STANCH_CONFIG")
            .env("STANCH_PERSON", "alice");
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    pub async fn start(&mut self) {
        self.write_config();
        let log = fs::File::options().create(true).append(true).open(self.path("log")).unwrap();
        let words: Vec<_> = self.wrapper.iter().map(String::as_str).chain([BINARY, "serve"]).collect();
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(self.folder.path())
            .env_remove("STANCH_CONFIG")
            .env("DAEMONS_OWN", "daemon-only-value");
        let mut child = command.stdin(Stdio::null()).stderr(log).kill_on_drop(true).spawn().unwrap();
        until("the daemon to be ready", async || {
            assert!(child.try_wait().unwrap().is_none(), "the daemon exited:\n{}", self.read("log"));
            self.http.get(self.url("/readyz")).send().await.ok().filter(|response| response.status().is_success())
        })
        .await;
        self.child = Some(child);
    }

    pub fn peak_mib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
        kib.unwrap() / 1024
    }

    pub fn pid(&self) -> u32 {
        self.child.as_ref().and_then(Child::id).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid().cast_signed()).unwrap(), signal).unwrap();
    }

    pub async fn exited(&mut self) -> ExitStatus {
        self.child.take().unwrap().wait().await.unwrap()
    }

    pub async fn kill_9(&mut self) {
        self.signal(Signal::KILL);
        self.exited().await;
    }

    pub async fn cli(&self, arguments: &[&str]) -> Output {
        finished(self.command(arguments).output().await.unwrap())
    }

    pub fn token(&self, person: &str) -> String {
        let data = PathBuf::from(format!("/proc/{}/root{}", self.pid(), self.path("data").display()));
        let data = if self.wrapper.is_empty() { self.path("data") } else { data };
        stanch::web::Signer::load(&data).unwrap().sign(person, stanch::period::Period::minutes(10)).unwrap()
    }

    pub async fn post_as(&self, token: &str, path: &str, body: impl Into<reqwest::Body>) -> (u16, Value) {
        let response = self.http.post(self.url(path)).bearer_auth(token).body(body).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap_or_default())
    }

    pub async fn get_as(&self, token: &str, path: &str) -> (u16, Value) {
        let response = self.http.get(self.url(path)).bearer_auth(token).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap_or_default())
    }

    pub async fn get(&self, path: &str) -> Value {
        let (status, body) = self.get_as(&self.token("alice"), path).await;
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    pub async fn send(&self, alerts: Value) {
        let (status, body) = self.post_as(WEBHOOK_TOKEN, "/webhook", json!({"alerts": alerts}).to_string()).await;
        assert_eq!(status, 200, "{body}");
    }

    pub async fn push(&self, alerts: Value) {
        let (status, body) = self.post_as(WEBHOOK_TOKEN, "/api/v2/alerts", alerts.to_string()).await;
        assert_eq!(status, 200, "{body}");
    }

    pub async fn routed(&self) {
        until("routing", async || (self.metric("stanch_inbox_backlog").await == 0.0).then_some(())).await;
    }

    /// All of them, newest first.
    pub async fn alerts(&self) -> Vec<Value> {
        self.routed().await;
        let (mut alerts, mut after) = (Vec::new(), Some(String::new()));
        while let Some(cursor) = after {
            let mut page = self.get(&format!("/api/alerts?limit=1000{cursor}")).await;
            alerts.append(page["items"].as_array_mut().unwrap());
            after = page["next"].as_str().map(|next| format!("&after={next}"));
        }
        alerts
    }

    pub async fn metrics(&self) -> String {
        self.http.get(self.url("/metrics")).send().await.unwrap().text().await.unwrap()
    }

    /// `series` is written as `/metrics` has it, with its labels.
    pub async fn metric(&self, series: &str) -> f64 {
        let value =
            self.metrics().await.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok());
        value.unwrap_or_else(|| panic!("there is no series {series}"))
    }

    pub async fn logs(&self, words: &str) {
        until(&format!("the log to say {words:?}"), async || self.read("log").contains(words).then_some(())).await;
    }

    /// Writes the config out, sends SIGHUP, and returns what the log says of it.
    pub async fn reload(&self) -> String {
        self.write_config();
        let before = self.read("log").len();
        self.signal(Signal::HUP);
        let answered = |news: &String| news.contains("reloaded: ") || news.contains("the reload failed");
        until("the reload", async || Some(self.read("log").split_off(before)).filter(answered)).await
    }

    /// Fires an alert, and returns its session's id.
    pub async fn fire(&self, labels: Value) -> String {
        self.send(json!([{"status": "firing", "labels": labels}])).await;
        until("the alert to be routed", async || {
            let alerts = self.get("/api/alerts").await;
            let alert = alerts["items"]
                .as_array()?
                .iter()
                .find(|alert| alert["labels"] == labels && alert["status"] == "firing")?;
            Some(alert["session"].as_str().unwrap_or_else(|| panic!("no session: {alert}")).to_owned())
        })
        .await
    }

    pub async fn resolve(&self, labels: Value) {
        self.send(json!([{"status": "resolved", "labels": labels}])).await;
    }

    pub async fn session(&self, id: &str) -> Value {
        self.get(&format!("/api/sessions/{id}")).await
    }

    pub async fn wait_for(&self, id: &str, state: &str) -> Value {
        until(&format!("the session to be {state}"), async || {
            let session = self.session(id).await;
            assert!(state == "done" || session["state"] != "done", "it is done: {:#}", session["card"]);
            Some(session).filter(|session| session["state"] == state)
        })
        .await
    }

    pub async fn probed(&self, id: &str, alerts: usize) {
        let probed = async || {
            (self.session(id).await["events"].to_string().matches("\"probed\"").count() == alerts).then_some(())
        };
        until(&format!("{alerts} alerts to be probed"), probed).await;
    }

    /// Waits for the session to end, checks how, and returns what `stanch show` prints.
    pub async fn ends(&self, id: &str, outcome: &str) -> String {
        let session = self.wait_for(id, "done").await;
        let shown = self.cli(&["show", id]).await.stdout;
        assert_eq!(session["outcome"], outcome, "{shown}");
        shown
    }

    /// The id of the approval that the session comes to wait for.
    pub async fn approval(&self, id: &str) -> String {
        until("an approval", async || self.wait_for(id, "waiting").await["approval"].as_str().map(String::from)).await
    }

    pub async fn decide(&self, person: &str, approval: &str, verb: &str, body: Value) -> (u16, Value) {
        self.post_as(&self.token(person), &format!("/api/approvals/{approval}/{verb}"), body.to_string()).await
    }

    pub async fn approve(&self, id: &str) {
        let (status, body) = self.decide("alice", &self.approval(id).await, "approve", json!({})).await;
        assert_eq!(status, 200, "{body}");
    }
}

impl Drop for Stanch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The daemon's log:\n{}", self.read("log"));
        }
    }
}

pub fn finished(output: std::process::Output) -> Output {
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
}
