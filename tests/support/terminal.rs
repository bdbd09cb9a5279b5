//! The real binary on a pseudo-terminal, with a screen that keeps what a person would see.

use std::sync::{Arc, Mutex};

use pty_process::{OwnedWritePty, Size};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Child,
    task::JoinHandle,
};

use super::{
    daemon::{BINARY, Stanch},
    wait::until,
};

pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";
pub const UP: &str = "\x1b[A";
/// Tall enough that nothing scrolls away.
const ROWS: u16 = 400;

pub struct Terminal {
    pub child: Child,
    keys: OwnedWritePty,
    seen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    reader: JoinHandle<()>,
    /// So much of the screen has been waited for.
    read_through: usize,
}

impl Terminal {
    pub fn open(stanch: &Stanch, arguments: &[&str]) -> Self {
        Self::open_with(stanch, arguments, 200, &[])
    }

    pub fn open_with(stanch: &Stanch, arguments: &[&str], columns: u16, variables: &[(&str, &str)]) -> Self {
        stanch.write_config();
        let (pty, pts) = pty_process::open().unwrap();
        pty.resize(Size::new(ROWS, columns)).unwrap();
        let command = pty_process::Command::new(BINARY).args(arguments).current_dir(stanch.path("")).kill_on_drop(true);
        let command =
            command.env_remove("STANCH_CONFIG").env_remove("NO_COLOR").env("XDG_STATE_HOME", stanch.path("state"));
        let usual = [("STANCH_PERSON", "alice"), ("TERM", "xterm-256color")];
        let child = command.envs(usual).envs(variables.iter().copied()).spawn(pts).unwrap();
        let ((mut output, keys), seen) = (
            pty.into_split(),
            Arc::new(Mutex::new((
                vt100::Parser::new(ROWS.try_into().unwrap(), columns.try_into().unwrap(), 0),
                Vec::new(),
            ))),
        );
        let screen = seen.clone();
        let reader = tokio::spawn(async move {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes).await {
                let (parser, raw) = &mut *screen.lock().unwrap();
                parser.process(&bytes[..length]);
                raw.extend(&bytes[..length]);
            }
        });
        Self { child, keys, seen, reader, read_through: 0 }
    }

    pub fn screen(&self) -> String {
        self.seen.lock().unwrap().0.screen().contents()
    }

    /// With the escape codes.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().1).into()
    }

    /// Waits for `words` to appear below what was last waited for.
    pub async fn shows(&mut self, words: &str) {
        let found = async || Some(self.screen().get(self.read_through..)?.find(words)? + words.len());
        self.read_through += until(&format!("the screen to show {words:?}"), found).await;
    }

    /// The same, for words that come and go.
    pub async fn spins(&self, words: &str) {
        let last_line = async || self.screen().trim_end().lines().last()?.contains(words).then_some(());
        until(&format!("the last line to say {words:?}"), last_line).await;
    }

    pub async fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).await.unwrap();
    }

    /// Waits for the prompt, and types a line at it.
    pub async fn answer(&mut self, prompt: &str, line: &str) {
        self.shows(prompt).await;
        self.press(&format!("{line}\r")).await;
    }

    /// Its status, and the screen that it leaves.
    pub async fn exits(&mut self) -> (i32, String) {
        let status = until("it to exit", async || self.child.try_wait().unwrap()).await;
        (&mut self.reader).await.unwrap();
        (status.code().unwrap_or(-1), self.screen())
    }

    /// The id in the last line that names a session.
    pub fn session(&self) -> String {
        self.screen().rsplit_once("Session ").unwrap().1[..10].into()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The screen:\n{}", self.screen());
        }
    }
}
