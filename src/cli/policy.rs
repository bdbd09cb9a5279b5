//! `stanch policy`

use std::io::{self, BufRead, Write};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::{Global, render};
use crate::{
    alert::{HostName, Target},
    catalog,
    policy::Policy,
    text,
};

#[derive(clap::Args)]
pub struct Args {
    /// The command to judge, in quotes. It is never run. Without one, JSON lines with `command` are read
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
    /// The session's host, which a read may send requests to
    #[arg(long, value_parser = Target::from_short)]
    target: Option<Target>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let file = global.config_file();
    let policy =
        if global.config.is_some() || file.exists() { catalog::load_policy(&file)? } else { Policy::built_in() };
    if args.command.is_empty() {
        return judge_lines(&policy, args.target.as_ref().and_then(Target::host));
    }
    let judged = policy.judge(&args.command.join(" "), args.target.as_ref().and_then(Target::host));
    if args.json {
        render::json(&judged)
    } else {
        Ok(render::say(format!("{}: {}", judged.verdict.level, text::visible(&judged.verdict.reason)))?)
    }
}

/// Each line comes back with its own fields, and `verdict` and `reason` or else `error`.
fn judge_lines(policy: &Policy, target: Option<&HostName>) -> anyhow::Result<()> {
    let (mut out, mut unreadable) = (io::stdout().lock(), 0);
    for (number, line) in (1..).zip(io::stdin().lock().lines()) {
        let line = line.with_context(|| format!("cannot read line {number}"))?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            continue;
        }
        let mut row: Value = serde_json::from_str(line).unwrap_or_default();
        match row["command"].as_str().map(|command| policy.judge(command, target).verdict) {
            Some(verdict) => (row["verdict"], row["reason"]) = (json!(verdict.level), json!(verdict.reason)),
            None => {
                unreadable += 1;
                row = json!({"error": format!("line {number} is not a JSON object with a `command`")});
            }
        }
        writeln!(out, "{}", render::inert(&row.to_string()))?;
    }
    ensure!(unreadable == 0, "{} could not be read", text::count(unreadable, "line"));
    Ok(())
}
