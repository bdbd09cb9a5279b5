//! What the terminal and the system tell this process.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
    resume: Signal,
}

#[derive(PartialEq)]
pub enum Told {
    CtrlC,
    ToEnd,
    /// After Ctrl-Z.
    ToGoOn,
}

impl Signals {
    /// It hears only those that come from now on.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
            resume: signal(SignalKind::from_raw(rustix::process::Signal::CONT.as_raw()))?,
        })
    }

    /// One that came before a task must not stop it.
    pub fn forget_interrupts(&mut self) -> io::Result<()> {
        signal(SignalKind::interrupt()).map(|fresh| self.interrupt = fresh)
    }

    pub async fn terminated(&mut self) {
        while self.next().await != Told::ToEnd {}
    }

    pub async fn next(&mut self) -> Told {
        tokio::select! {
            _ = self.interrupt.recv() => Told::CtrlC,
            _ = self.terminate.recv() => Told::ToEnd,
            _ = self.hangup.recv() => Told::ToEnd,
            _ = self.resume.recv() => Told::ToGoOn,
        }
    }
}
