//! Real Prometheus and Alertmanager, set to report a fault within seconds.

use std::fs::{self, File};
use std::process::{Child, Stdio};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::programs;
use super::wait::{free_port, until};

pub struct Alertmanager(Program);

impl Alertmanager {
    /// Sends every alert to the webhook, grouped by name, resolved ones too.
    pub async fn start(webhook_url: &str, bearer_token: &str) -> Self {
        // JSON is YAML, and needs no care over quoting.
        let config = json!({
            "route": {"receiver": "stanch", "group_by": ["alertname"], "group_wait": "0s", "group_interval": "1s"},
            "receivers": [{
                "name": "stanch",
                "webhook_configs": [{
                    "url": webhook_url,
                    "send_resolved": true,
                    "http_config": {"authorization": {"credentials": bearer_token}},
                }],
            }],
        });
        Self::with(&config).await
    }

    /// Takes alerts and sends them nowhere. A critical one inhibits the warnings of its instance.
    pub async fn start_discarding() -> Self {
        let inhibit = json!({"source_matchers": ["severity=critical"], "target_matchers": ["severity=warning"], "equal": ["instance"]});
        Self::with(
            &json!({"route": {"receiver": "nobody"}, "receivers": [{"name": "nobody"}], "inhibit_rules": [inhibit]}),
        )
        .await
    }

    pub fn address(&self) -> &str {
        &self.0.address
    }

    pub async fn get(&self, path: &str) -> Value {
        self.call(Method::GET, path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.call(Method::POST, path, body).await
    }

    pub async fn expire(&self, silence: &str) {
        self.call(Method::DELETE, &format!("silence/{silence}"), Value::Null).await;
    }

    async fn call(&self, method: Method, path: &str, body: Value) -> Value {
        let request = reqwest::Client::builder()
            .no_proxy()
            .build()
            .unwrap()
            .request(method, format!("{}/api/v2/{path}", self.url()));
        let response = if body.is_null() { request } else { request.json(&body) }.send().await.unwrap();
        response.error_for_status().unwrap().json().await.unwrap_or_default()
    }

    async fn with(config: &Value) -> Self {
        let arguments = ["--config.file=config.yml", "--storage.path=data", "--cluster.listen-address="];
        Self(Program::start("prometheus-alertmanager", &arguments, &[("config.yml", &config.to_string())]).await)
    }

    pub fn url(&self) -> String {
        self.0.url()
    }
}

pub struct Prometheus(Program);

impl Prometheus {
    /// Scrapes `scrape_addr` as the job `node`. That `host:port` becomes the alerts' `instance` label.
    /// `rules_yaml` is a whole rule file, from `groups:` on.
    pub async fn start(scrape_addr: &str, rules_yaml: &str, alertmanager: &Alertmanager) -> Self {
        Self::pushing_to(scrape_addr, rules_yaml, json!([{"static_configs": [{"targets": [alertmanager.address()]}]}]))
            .await
    }

    /// `receivers` is the config's list of `alertmanagers`.
    pub async fn pushing_to(scrape_addr: &str, rules_yaml: &str, receivers: Value) -> Self {
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yml"],
            "alerting": {"alertmanagers": receivers},
            "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [scrape_addr]}]}],
        });
        // Without re-sends, an alert raised before Alertmanager is discovered would wait a minute.
        let arguments = ["--config.file=config.yml", "--storage.tsdb.path=data", "--rules.alert.resend-delay=1s"];
        let files = [("config.yml", &*config.to_string()), ("rules.yml", rules_yaml)];
        Self(Program::start("prometheus", &arguments, &files).await)
    }

    pub fn url(&self) -> String {
        self.0.url()
    }
}

/// A server of the Prometheus family, running in a folder of its own.
struct Program {
    name: &'static str,
    address: String,
    child: Child,
    dir: TempDir,
}

impl Program {
    async fn start(name: &'static str, arguments: &[&str], files: &[(&str, &str)]) -> Self {
        let dir = TempDir::with_prefix(format!("stanch-{name}-")).unwrap();
        for (file, text) in files {
            fs::write(dir.path().join(file), text).unwrap();
        }
        let address = format!("127.0.0.1:{}", free_port());
        let child = programs::command(name)
            .args(arguments)
            .arg(format!("--web.listen-address={address}"))
            .arg(format!("--web.external-url=http://{address}"))
            .current_dir(dir.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(dir.path().join("log")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("{name} did not start: {error}"));
        let mut program = Self { name, address, child, dir };

        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        until(&format!("{name} to be ready"), async || {
            assert!(program.child.try_wait().unwrap().is_none(), "{name} ended as it started");
            let response = client.get(format!("{}/-/ready", program.url())).send().await.ok()?;
            response.status().is_success().then_some(())
        })
        .await;
        program
    }

    fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.dir.path().join("log")).unwrap_or_default();
            eprintln!("--- log of {} ---\n{log}", self.name);
        }
    }
}
