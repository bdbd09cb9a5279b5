//! Runs a command on the daemon's own machine.

use std::{os::unix::process::ExitStatusExt, process::Stdio};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
    time::{sleep, timeout},
};

use super::{GRACE, Job, OUTPUT_LAG, Purpose, capture::Capture};
use crate::session::Exit;

/// All that a command inherits. The rest of the daemon's environment may hold its secrets.
const INHERITED: [&str; 4] = ["PATH", "HOME", "USER", "TZ"];

/// Kills the command and all that it started, unless it has ended by itself.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

pub fn bare_command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

pub async fn run(script: &str, job: &Job<'_>, [stdout, stderr]: [&mut Capture<'_>; 2]) -> Exit {
    let mut command = bare_command("/bin/sh");
    command.arg("-c").arg(script).current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // In a group of its own, a change is out of reach of a Ctrl-C meant for the daemon.
    let mut child = match command.process_group(0).spawn() {
        Ok(child) => child,
        Err(error) => return Exit::Unreachable(format!("cannot start /bin/sh on this machine: {error}")),
    };
    let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let mut group = Group(leader);
    let pipes = futures_util::future::join(drain(child.stdout.take(), stdout), drain(child.stderr.take(), stderr));
    let finished = async {
        tokio::pin!(pipes);
        tokio::select! {
            _ = &mut pipes => child.wait().await,
            status = child.wait() => {
                tokio::select! { _ = pipes => {}, () = sleep(OUTPUT_LAG) => {} }
                status
            }
        }
    };
    match timeout(job.timeout.0, finished).await {
        Err(_) => {
            if let Some(leader) = leader.filter(|_| job.purpose == Purpose::Change) {
                let _ = kill_process_group(leader, Signal::TERM);
                let all_gone = async {
                    let _ = child.wait().await;
                    while test_kill_process_group(leader).is_ok() {
                        sleep(GRACE / 100).await;
                    }
                };
                group.0 = timeout(GRACE, all_gone).await.err().map(|_| leader);
            }
            Exit::TimedOut(job.timeout)
        }
        Ok(Err(error)) => Exit::Lost(error.to_string()),
        Ok(Ok(status)) => {
            group.0 = None;
            status.code().map_or_else(|| Exit::Signal(status.signal().unwrap_or_default().to_string()), Exit::Status)
        }
    }
}

pub async fn drain(pipe: Option<impl AsyncRead + Unpin>, capture: &mut Capture<'_>) {
    let (Some(mut pipe), mut buffer) = (pipe, vec![0; 64 << 10]) else { return };
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        capture.push(&buffer[..length]);
    }
}
