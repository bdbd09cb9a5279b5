//! Runs one command on an open channel, up to its deadline.

use russh::{Channel, ChannelMsg, Sig, client::Msg};
use tokio::time::{Instant, timeout, timeout_at};

use super::ANSWER_TIMEOUT;
use crate::{
    session::Exit,
    tools::{GRACE, Job, OUTPUT_LAG, Purpose, capture::Capture},
};

pub async fn run(mut channel: Channel<Msg>, script: &str, job: &Job<'_>, captures: [&mut Capture<'_>; 2]) -> Exit {
    // The account's own shell need not be sh; this much it reads the same way.
    let wrapped = format!("exec sh -c '{}'", script.replace('\'', r"'\''"));
    let exit = execute(&mut channel, wrapped, job, captures).await;
    let _ = timeout(GRACE + ANSWER_TIMEOUT, async {
        if matches!(exit, Exit::TimedOut(_)) {
            if job.purpose == Purpose::Change {
                channel.signal(Sig::TERM).await?;
                let _ = timeout(GRACE, async { while channel.wait().await.is_some() {} }).await;
            }
            channel.signal(Sig::KILL).await?;
        }
        channel.close().await
    })
    .await;
    exit
}

async fn execute(
    channel: &mut Channel<Msg>,
    command: String,
    job: &Job<'_>,
    [stdout, stderr]: [&mut Capture<'_>; 2],
) -> Exit {
    let deadline = Instant::now() + job.timeout.0;
    let lost = || Exit::Lost("the SSH connection was lost".into());
    if channel.exec(true, command).await.is_err() || channel.eof().await.is_err() {
        return lost();
    }
    let (mut exit, mut output_ended) = (None, false);
    while !(exit.is_some() && output_ended) {
        let until = if exit.is_some() { deadline.min(Instant::now() + OUTPUT_LAG) } else { deadline };
        // A flood of output never leaves the timer a turn.
        let message = timeout_at(until, channel.wait()).await.ok().filter(|_| Instant::now() < deadline);
        match message {
            None => return exit.unwrap_or(Exit::TimedOut(job.timeout)),
            Some(None | Some(ChannelMsg::Close)) => break,
            Some(Some(ChannelMsg::Data { data })) => stdout.push(&data),
            Some(Some(ChannelMsg::ExtendedData { data, .. })) => stderr.push(&data),
            Some(Some(ChannelMsg::Eof)) => output_ended = true,
            Some(Some(ChannelMsg::ExitStatus { exit_status })) => exit = Some(Exit::Status(exit_status.cast_signed())),
            Some(Some(ChannelMsg::ExitSignal { signal_name, .. })) => {
                exit = Some(Exit::Signal(format!("{signal_name:?}")))
            }
            Some(Some(ChannelMsg::Failure)) => {
                return Exit::Unreachable("sshd would not run a command for this account.".into());
            }
            Some(Some(_)) => {}
        }
    }
    exit.unwrap_or_else(lost)
}
