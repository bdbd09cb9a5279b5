//! Runs commands on hosts, with a deadline, through redaction, keeping a bounded part of the output.

mod capture;
mod known_hosts;
mod local;
mod prometheus;
mod ssh;

use std::time::{Duration, Instant};

pub use prometheus::Prometheus;

use self::capture::Capture;
use crate::{catalog::Site, period::Period, policy::Redactor, session::Exit, store::Output};

/// The same surroundings on every host: administrators' programs on the path, English messages, and no pager.
const PREAMBLE: &str =
    r#"export PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin" LANG=C.UTF-8 LANGUAGE= PAGER=cat; unset LC_ALL;"#;
/// How long output may lag behind the exit. A daemon that the command started may hold the pipe open for ever.
const OUTPUT_LAG: Duration = Duration::from_millis(500);

/// How long a change that was asked to stop has, before it is killed.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Killed at its deadline, or when nobody waits for it any more.
    Read,
    /// Asked to stop at its deadline, so that it can tidy up.
    Change,
}

pub struct Job<'a> {
    pub command: &'a str,
    pub purpose: Purpose,
    pub timeout: Period,
}

pub struct Ran {
    pub exit: Exit,
    pub output: Output,
    pub elapsed: Duration,
}

#[derive(Default)]
pub struct Hosts {
    ssh: ssh::Connections,
}

impl Hosts {
    pub async fn run(&self, site: &Site<'_>, job: &Job<'_>, redactor: &Redactor) -> Ran {
        let began = Instant::now();
        let (mut stdout, mut stderr) = (Capture::new(redactor), Capture::new(redactor));
        let script = format!("{PREAMBLE} {}", job.command);
        let exit = match &site.entry.ssh {
            Some(ssh) => self.ssh.run(site.name, ssh, &script, job, [&mut stdout, &mut stderr]).await,
            None => local::run(&script, job, [&mut stdout, &mut stderr]).await,
        };
        let cut = !matches!(exit, Exit::Status(_));
        let output = Output { stdout: stdout.finish(cut), stderr: stderr.finish(cut) };
        let mut exit = sudo_refusal(site, job, &exit, &output).unwrap_or(exit);
        // These can quote the server.
        if let Exit::Lost(text) | Exit::Unreachable(text) | Exit::Refused(text) | Exit::Signal(text) = &mut exit {
            redactor.redact_in_place(text);
        }
        Ran { exit, output, elapsed: began.elapsed() }
    }

    pub fn close_idle(&self) {
        self.ssh.close_idle();
    }
}

fn sudo_refusal(site: &Site, job: &Job, exit: &Exit, output: &Output) -> Option<Exit> {
    const SIGNS: [&str; 6] = [
        "a password is required",
        "a terminal is required",
        "is not in the sudoers",
        "is not allowed to",
        "sudo: not found",
        "no new privileges",
    ];
    let failed_under_sudo = job.command.starts_with("sudo ") && matches!(exit, Exit::Status(1 | 127));
    let said = output.stderr.lines().filter(|_| failed_under_sudo).find(|line| {
        (line.contains("sudo") || line.starts_with("Sorry, user")) && SIGNS.iter().any(|sign| line.contains(sign))
    })?;
    let user = site.entry.ssh.as_ref().map_or("stanch's user", |ssh| ssh::Login::new(ssh, job.purpose).user);
    let advice = format!(
        "sudo on {} refused ({said}). Give {user} a NOPASSWD line for this command in sudoers, or run it yourself.",
        site.name
    );
    // Of several commands, an earlier one may have been let through.
    let several = job.purpose == Purpose::Change && job.command.matches("sudo ").count() > 1;
    Some(if several { Exit::Lost(advice) } else { Exit::Refused(advice) })
        .filter(|_| several || output.stdout.is_empty())
}
