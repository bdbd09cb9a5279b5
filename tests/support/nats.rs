//! A real NATS server with JetStream, which can be killed and started again on the same data.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use async_nats::{Client, ConnectOptions, jetstream};
use tempfile::TempDir;

use super::programs;
use super::wait::{free_port, until};

pub struct Nats {
    port: u16,
    child: Option<Child>,
    dir: TempDir,
}

impl Nats {
    /// Not yet started.
    pub fn new() -> Self {
        Self { port: free_port(), child: None, dir: TempDir::with_prefix("stanch-nats-").unwrap() }
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// In the server's own folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// `more` is added to the server's config.
    pub async fn start(&mut self, more: &str) {
        let config = format!("listen: 127.0.0.1:{}\njetstream {{store_dir: store}}\n{more}", self.port);
        fs::write(self.path("nats.conf"), config).unwrap();
        let mut command = programs::command("nats-server");
        command.args(["--config", "nats.conf"]).current_dir(self.dir.path()).stdin(Stdio::null());
        let child =
            self.child.insert(command.stderr(File::create(self.dir.path().join("log")).unwrap()).spawn().unwrap());
        until("NATS to be ready", async || {
            let log = fs::read_to_string(self.dir.path().join("log")).unwrap();
            assert!(child.try_wait().unwrap().is_none(), "NATS ended as it started:\n{log}");
            log.contains("Server is ready").then_some(())
        })
        .await;
    }

    pub fn kill_9(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub async fn client(&self) -> Client {
        ConnectOptions::new().connect(self.url()).await.unwrap()
    }

    pub async fn make_stream(&self, name: &str, subjects: &str) -> jetstream::Context {
        let context = jetstream::new(self.client().await);
        let config =
            jetstream::stream::Config { name: name.into(), subjects: vec![subjects.into()], ..Default::default() };
        context.create_stream(config).await.unwrap();
        context
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        self.kill_9();
    }
}
