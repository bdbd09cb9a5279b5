//! Real Chromium, driven through WebDriver. It can resolve no name, so it reaches only loopback.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Stdio},
};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    daemon::Stanch,
    programs,
    wait::{free_port, until},
};

pub struct Browser {
    driver: Child,
    session: String,
    http: reqwest::Client,
    _profile: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let (port, profile) = (free_port(), TempDir::with_prefix("stanch-chromium-").unwrap());
        let mut command = programs::command("chromedriver");
        command.arg(format!("--port={port}")).env("HOME", profile.path()).env("TMPDIR", profile.path());
        let driver = command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut browser = Self { driver, session: format!("http://127.0.0.1:{port}/session"), http, _profile: profile };
        until("chromedriver", async || browser.http.get(format!("http://127.0.0.1:{port}/status")).send().await.ok())
            .await;
        let arguments = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--window-size=1280,900",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let wishes = json!({"goog:chromeOptions": {"args": arguments}, "goog:loggingPrefs": {"browser": "ALL"}});
        let opened = browser.call("", json!({"capabilities": {"alwaysMatch": wishes}})).await.unwrap();
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
        browser
    }

    /// Signs in as a new user does, and returns once Now is shown.
    pub async fn signed_in(stanch: &Stanch, person: &str) -> Self {
        let browser = Self::start().await;
        browser.open(stanch.cli(&["token", person, "--link"]).await.stdout.trim()).await;
        browser.click("#by-link button").await;
        browser.shows(".menu summary", person).await;
        browser
    }

    async fn call(&self, path: &str, body: Value) -> Result<Value, Value> {
        let response = self.http.post(format!("{}{path}", self.session)).json(&body).send().await.unwrap();
        let (is_done, mut answer) = (response.status().is_success(), response.json::<Value>().await.unwrap());
        if is_done { Ok(answer["value"].take()) } else { Err(answer) }
    }

    pub async fn open(&self, url: &str) {
        self.call("/url", json!({"url": url})).await.unwrap();
    }

    /// Null while the page is being replaced.
    pub async fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
            .await
            .unwrap_or_default()
    }

    pub async fn shows(&self, selector: &str, words: &str) {
        let text = format!("[...document.querySelectorAll({selector:?})].map((found) => found.innerText).join()");
        let shown = async || self.evaluate(&text).await.as_str()?.contains(words).then_some(());
        until(&format!("{selector} to show {words:?}"), shown).await;
    }

    /// Waits until a person could do it.
    async fn act(&self, selector: &str, action: &str, body: Value) {
        let find = json!({"using": "css selector", "value": format!("{selector}:not(:disabled)")});
        until(&format!("{action} on {selector}"), async || {
            let found = self.call("/element", find.clone()).await.ok()?;
            let into_view = json!({"script": "arguments[0].scrollIntoView({block: 'center'})", "args": [found]});
            self.call("/execute/sync", into_view).await.ok()?;
            let element = found.as_object()?.values().next()?.as_str()?;
            self.call(&format!("/element/{element}/{action}"), body.clone()).await.ok()
        })
        .await;
    }

    pub async fn click(&self, selector: &str) {
        self.act(selector, "click", json!({})).await;
    }

    pub async fn type_in(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({"text": text})).await;
    }

    /// The id of the session whose page comes to be shown.
    pub async fn session(&self) -> String {
        let id = "document.querySelector('[data-session]')?.dataset.session";
        until("a session's page", async || self.evaluate(id).await.as_str().map(String::from)).await
    }

    /// Script errors, failed requests and whatever the content security policy stopped.
    pub async fn complaints(&self) -> Value {
        self.call("/se/log", json!({"type": "browser"})).await.unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.driver), Signal::KILL);
        let _ = self.driver.wait();
    }
}
