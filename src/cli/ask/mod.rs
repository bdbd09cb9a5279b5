//! `stanch ask`

mod editor;
mod repl;
mod targets;
mod turn;

use std::io::{IsTerminal, Read};

use anyhow::{Context, bail, ensure};

use self::{
    targets::Named,
    turn::{Asker, Request},
};
use super::{
    Exit, Global,
    client::Access,
    decide::TypedId,
    follow::{self, Parting, Signals},
};
use crate::{engine::MAX_WORDS, session::Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// What to find out or do. With none, it opens a prompt; or, with no terminal, reads standard input
    task: Vec<String>,
    /// The host. For a team: a glob such as 'web-*', or several with commas
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    host: Vec<String>,
    /// The pod, with @CLUSTER where there are several. For a team, its name can be a glob
    #[arg(long, value_name = "NAMESPACE/NAME", value_delimiter = ',')]
    pod: Vec<String>,
    /// Of that pod
    #[arg(long, value_name = "NAME", requires = "pod", conflicts_with = "team")]
    container: Option<String>,
    /// Have the task split into steps first. In a terminal, it waits for you after each
    #[arg(long, conflicts_with = "team")]
    plan: bool,
    /// Have a sub-agent read each target, and a lead merge their reports
    #[arg(long)]
    team: bool,
    /// Go on with this session. The start of its id will do
    #[arg(long, value_name = "ID", conflicts_with_all = ["host", "pod", "team"])]
    resume: Option<TypedId>,
    /// Print the session's id, and leave it to the daemon
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    access: Access,
}

pub async fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let named = Named {
        hosts: args.host.clone(),
        pods: args.pod.clone(),
        container: args.container.clone(),
        as_a_team: args.team,
    };
    let mut asker = Asker::new(global, &args.access, named, args.resume.clone().map(|id| id.session));
    let mut task = args.task.join(" ");
    if args.task.is_empty() && args.resume.is_none() && !std::io::stdin().is_terminal() {
        let (most, mut bytes) = (8 * MAX_WORDS, Vec::new());
        std::io::stdin().take(most as u64).read_to_end(&mut bytes)?;
        ensure!(bytes.len() < most, "the task on standard input has more than {MAX_WORDS} characters");
        task = String::from_utf8(bytes).context("the task on standard input is not UTF-8")?;
    }
    let task = Some(task.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n")).filter(|task| !task.is_empty());
    if task.is_none() {
        ensure!(!args.plan, Exit::usage(turn::PLAN_NEEDS_A_TASK));
        ensure!(!args.detach, Exit::usage("`--detach` needs a task"));
        if follow::has_a_person() && !args.access.json {
            return repl::run(asker).await;
        }
        ensure!(args.resume.is_some(), Exit::usage("give a task, such as: stanch ask --host web-1 'why is it slow?'"));
    }
    let request = Request { task, plan: args.plan, detach: args.detach };
    match asker.ask(&request, &mut Signals::new()?).await? {
        None | Some(Parting::Ended(Outcome::Diagnosed | Outcome::Fixed | Outcome::Resolved)) => Ok(()),
        Some(Parting::Waits) => bail!(Exit::WAITS),
        Some(Parting::Ended(_) | Parting::Left | Parting::Terminated) => bail!(Exit::FAILED),
    }
}
