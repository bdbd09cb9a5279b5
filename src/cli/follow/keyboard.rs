//! Lines from the terminal, read so that a question can be withdrawn, and so that stray keys answer none.

use std::{
    fs::File,
    io::{self, IsTerminal},
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::OpenOptionsExt,
    },
    time::Duration,
};

use rustix::{
    fs::OFlags,
    process,
    termios::{self, LocalModes, OptionalActions, Termios},
};
use tokio::{net::unix::pipe::Receiver, time::timeout};

/// A terminal hands over one whole line at a time, of at most this size.
const LINE_BYTES: usize = 4096;
/// Lines that come this close together were pasted.
const PASTE: Duration = Duration::from_millis(50);

pub struct Keyboard {
    terminal: Receiver,
    /// The lines of the reply so far.
    typed: Vec<u8>,
    /// A line was begun before the question, so its rest is no answer.
    is_mid_line: bool,
    has_asked: bool,
}

pub enum Typed {
    Reply(String),
    /// It began before the question was shown.
    Stray,
    CtrlD,
}

/// Whether a question would be seen, and could be answered. A job in the background would stop at it.
pub fn has_a_person() -> bool {
    io::stdout().is_terminal() && termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == process::getpgrp())
}

/// While it lives, a line that has not been ended can be read too.
struct KeyByKey {
    terminal: OwnedFd,
    usual: Termios,
}

impl KeyByKey {
    fn begin(terminal: &Receiver) -> io::Result<Self> {
        let (usual, terminal) = (termios::tcgetattr(terminal)?, terminal.as_fd().try_clone_to_owned()?);
        let mut key_by_key = usual.clone();
        key_by_key.local_modes.remove(LocalModes::ICANON);
        termios::tcsetattr(&terminal, OptionalActions::Now, &key_by_key)?;
        Ok(Self { terminal, usual })
    }
}

impl Drop for KeyByKey {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(&self.terminal, OptionalActions::Now, &self.usual);
    }
}

impl Keyboard {
    /// Apart from standard input, whose mode the shell shares.
    pub fn open() -> io::Result<Self> {
        let terminal =
            File::options().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open("/dev/tty")?;
        Ok(Self {
            terminal: Receiver::from_file_unchecked(terminal)?,
            typed: Vec::new(),
            is_mid_line: false,
            has_asked: false,
        })
    }

    /// Drops what has been typed, and whatever follows until no key has come for `quiet`.
    pub async fn settle(&mut self, quiet: Duration) -> io::Result<()> {
        self.read_until_still(quiet).await?;
        self.is_mid_line = self.typed.last().map_or(self.is_mid_line, |last| !b"\n\0\x04".contains(last));
        self.typed.clear();
        self.has_asked = true;
        Ok(())
    }

    /// It can be cancelled, and loses nothing then. Pasted lines are one reply, which ends with their last one.
    pub async fn reply(&mut self) -> Typed {
        loop {
            while !self.typed.ends_with(b"\n") {
                if !self.read().await {
                    return Typed::CtrlD;
                }
            }
            if self.read_until_still(PASTE).await.is_err() {
                return Typed::CtrlD;
            }
            if self.typed.ends_with(b"\n") {
                break;
            }
        }
        let words = String::from_utf8_lossy(&std::mem::take(&mut self.typed)).trim().into();
        if std::mem::take(&mut self.is_mid_line) { Typed::Stray } else { Typed::Reply(words) }
    }

    async fn read_until_still(&mut self, quiet: Duration) -> io::Result<()> {
        let _mode = KeyByKey::begin(&self.terminal)?;
        while timeout(quiet, self.read()).await == Ok(true) {}
        Ok(())
    }

    /// Says whether there was anything.
    async fn read(&mut self) -> bool {
        let mut bytes = [0; LINE_BYTES];
        while self.terminal.readable().await.is_ok() {
            match self.terminal.try_read(&mut bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Ok(length @ 1..) => {
                    self.typed.extend(&bytes[..length]);
                    return true;
                }
                _ => break,
            }
        }
        false
    }
}

/// What was meant for a question must not reach the shell.
impl Drop for Keyboard {
    fn drop(&mut self) {
        if self.has_asked && has_a_person() {
            let _ = termios::tcflush(&self.terminal, termios::QueueSelector::IFlush);
        }
    }
}
