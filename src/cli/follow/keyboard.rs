//! Lines from the terminal, read so that a question can be withdrawn when someone else answers it.

use std::{
    fs::File,
    io::{self, IsTerminal},
    os::unix::fs::OpenOptionsExt,
};

use rustix::{fs::OFlags, process, termios};
use tokio::net::unix::pipe::Receiver;

/// A terminal hands over one whole line at a time, of at most this size.
const LINE_BYTES: usize = 4096;

pub struct Keyboard(Receiver);

/// Whether a question would be seen, and could be answered. A job in the background would stop at it.
pub fn has_a_person() -> bool {
    io::stdout().is_terminal() && termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == process::getpgrp())
}

impl Keyboard {
    /// Apart from standard input, whose mode the shell shares.
    pub fn open() -> io::Result<Self> {
        let terminal =
            File::options().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open("/dev/tty")?;
        Ok(Self(Receiver::from_file_unchecked(terminal)?))
    }

    /// What was typed before a question was shown is no answer to it.
    pub fn forget_what_was_typed(&self) {
        let _ = termios::tcflush(&self.0, termios::QueueSelector::IFlush);
    }

    /// `None` at Ctrl-D.
    pub async fn line(&self) -> Option<String> {
        let mut bytes = vec![0; LINE_BYTES];
        let length = loop {
            self.0.readable().await.ok()?;
            match self.0.try_read(&mut bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => break read.ok()?,
            }
        };
        String::from_utf8_lossy(&bytes[..length]).strip_suffix('\n').map(|line| line.trim().into())
    }
}
