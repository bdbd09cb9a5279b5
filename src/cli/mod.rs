//! The command line. One file per command.

mod alerts;
mod ask;
mod audit;
mod check;
mod claim;
mod client;
mod completions;
mod decide;
mod demo;
mod follow;
mod init;
mod link;
mod live;
mod memory;
mod pause;
mod playbooks;
mod policy;
mod render;
mod route;
mod schema;
mod serve;
mod sessions;
mod show;
mod silence;
mod storms;
mod token;
mod trial;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{Parser, Subcommand};

use crate::{
    catalog::{Catalog, Problems},
    text,
};

/// Diagnoses alerts on the affected host, and fixes them when a person says yes.
#[derive(Parser)]
#[command(version, after_help = "New here? `stanch demo` shows the whole job, and `stanch init` writes a config.")]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
struct Global {
    /// The config file [default: ./stanch.yaml]
    #[arg(long, short, global = true, env = "STANCH_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Global {
    fn has_config(&self) -> bool {
        self.config.is_some() || self.config_file().exists()
    }

    /// It needs no secrets; and with no config, it is the built-in one.
    fn catalog_for_routing(&self) -> Result<Catalog, Problems> {
        if self.has_config() { Catalog::load_for_routing(&self.config_file()) } else { Catalog::built_in() }
    }

    fn config_file(&self) -> PathBuf {
        self.config.clone().unwrap_or_else(|| "stanch.yaml".into())
    }
}

#[derive(Subcommand)]
enum Command {
    /// Break a small service, then diagnose and fix it. Needs no set-up
    #[command(after_help = examples(&["demo"]))]
    Demo(demo::Args),
    /// Write a working config
    #[command(after_help = examples(&["init /etc/stanch"]))]
    Init(init::Args),
    /// Find every mistake in the config, rules and playbooks, and run their tests
    #[command(after_help = examples(&["check --live"]))]
    Check(check::Args),
    /// Say which rule, target and playbook each alert of a payload would get
    #[command(after_help = examples(&["route payload.json --explain"]))]
    Route(route::Args),
    /// List the playbooks, or print one
    #[command(after_help = examples(&["playbooks disk-full"]))]
    Playbooks(playbooks::Args),
    /// Run a playbook's probes on a target, and show what chat would get. It changes nothing
    #[command(after_help = examples(&["try service-down web-1 name=shop.service"]))]
    Try(trial::Args),
    /// Print a JSON Schema, for editors
    #[command(after_help = examples(&["schema rules > rules.schema.json"]))]
    Schema(schema::Args),
    /// Run the daemon. SIGHUP reloads its files
    #[command(after_help = examples(&["serve --config /etc/stanch/stanch.yaml"]))]
    Serve,
    /// Say whether a command would run unasked, wait for approval, or never run
    #[command(after_help = examples(&["policy 'systemctl restart nginx'"]))]
    Policy(policy::Args),
    /// Print a person's token for the API, or a link to the console
    #[command(after_help = examples(&["token alice --link"]))]
    Token(token::Args),
    /// Give the agent a task on a host or pod, or open a prompt for several
    #[command(after_help = examples(&["ask --host web-1 'why is it slow?'", "ask --pod shop/cart-0 --plan 'find why it restarts'", "ask --team --host 'web-*' 'which of these differs, and why?'", "ask --host web-1"]))]
    Ask(ask::Args),
    /// List alerts, each with its session or the reason why it has none
    #[command(after_help = examples(&["alerts --limit 100"]))]
    Alerts(alerts::Args),
    /// List sessions
    #[command(after_help = examples(&["sessions --state waiting"]))]
    Sessions(sessions::Args),
    /// Show one session: its message and its thread
    #[command(after_help = examples(&["show 7k2m --follow"]))]
    Show(show::Args),
    /// Approve a change
    #[command(after_help = examples(&["approve 7k2m-1"]))]
    Approve(decide::Args),
    /// Reject a change
    #[command(after_help = examples(&["reject 7k2m-1 --reason 'drain it first'"]))]
    Reject(decide::RejectArgs),
    /// Have the model look into an alert, in place of a fix from memory
    #[command(after_help = examples(&["investigate 7k2m"]))]
    Investigate(memory::InvestigateArgs),
    /// List, search, add to and correct what stanch has learned
    #[command(after_help = examples(&["memory search disk keeps filling up", "memory add --target web-1 'shop logs: /srv/shop/log'"]))]
    Memory(memory::Args),
    /// Silence a session's alerts for a while
    #[command(after_help = examples(&["silence 7k2m --for 2h"]))]
    Silence(silence::Args),
    /// List the targets that storms hold back
    #[command(after_help = examples(&["storms"]))]
    Storms(storms::Args),
    /// Work on a target that a storm holds back
    #[command(after_help = examples(&["start web-7"]))]
    Start(storms::StartArgs),
    /// Stop changes at once: everywhere, or on one target or rule. Diagnosis goes on
    #[command(after_help = examples(&["pause --target web-1 --for 1h --reason 'swapping a disk'"]))]
    Pause(pause::Args),
    /// Lift a pause
    #[command(after_help = examples(&["resume --target web-1"]))]
    Resume(pause::ResumeArgs),
    /// List who asked, who approved, what ran where, and what came of it
    #[command(after_help = examples(&["audit --action approved --since 24h"]))]
    Audit(audit::Args),
    /// Print a script that completes these commands in a shell
    #[command(after_help = examples(&["completions bash > ~/.local/share/bash-completion/completions/stanch", "completions zsh > ~/.zfunc/_stanch", "completions fish > ~/.config/fish/completions/stanch.fish"]))]
    Completions(completions::Args),
    /// The service that `demo` breaks
    #[command(hide = true)]
    DemoShop(demo::shop::Args),
}

/// An end with a status of its own. With no words, all has been said already.
#[derive(Debug, thiserror::Error)]
#[error("{words}")]
struct Exit {
    status: u8,
    words: String,
}

impl Exit {
    const FAILED: Self = Self { status: 1, words: String::new() };
    /// The task is neither done nor failed: it waits for a decision.
    const WAITS: Self = Self { status: 3, words: String::new() };

    fn usage(words: impl Into<String>) -> Self {
        Self { status: 2, words: words.into() }
    }
}

/// The end of a command's help.
fn examples(lines: &[&str]) -> String {
    lines.iter().fold(if lines.len() == 1 { "Example:" } else { "Examples:" }.into(), |all: String, line| {
        all + "\n  stanch " + line
    })
}

/// Parses an option whose values are the words that the API uses.
fn word<T: serde::de::DeserializeOwned>(word: &str) -> Result<T, String> {
    serde_json::from_value(word.to_lowercase().into())
        .map_err(|error| error.to_string().replace("unknown variant", "there is no"))
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(run(cli));
        // A read of standard input cannot be cancelled, and must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            complain(&error);
            error.downcast_ref::<Exit>().map_or(ExitCode::FAILURE, |exit| exit.status.into())
        }
    }
}

fn complain(error: &anyhow::Error) {
    let words = format!("{error:#}");
    if !words.is_empty() {
        let _ = writeln!(anstream::stderr(), "{}: {}", render::paint(render::BAD, "stanch"), text::visible(&words));
    }
}

async fn run(Cli { global, command }: Cli) -> anyhow::Result<()> {
    match command {
        Command::Demo(args) => demo::run(&global, &args).await,
        Command::Init(args) => init::run(&global, &args),
        Command::Check(args) => check::run(&global, &args).await,
        Command::Route(args) => route::run(&global, &args),
        Command::Playbooks(args) => playbooks::run(&global, &args),
        Command::Try(args) => trial::run(&global, &args).await,
        Command::Schema(args) => schema::run(&args),
        Command::Silence(args) => silence::run(&global, &args).await,
        Command::Storms(args) => storms::list(&global, &args).await,
        Command::Start(args) => storms::start(&global, &args).await,
        Command::Serve => serve::run(&global).await,
        Command::Policy(args) => policy::run(&global, &args),
        Command::Token(args) => token::run(&global, &args),
        Command::Ask(args) => ask::run(&global, &args).await,
        Command::Completions(args) => completions::run(&args),
        Command::Memory(args) => memory::run(&global, &args).await,
        Command::Investigate(args) => memory::investigate(&global, &args).await,
        Command::Alerts(args) => alerts::run(&global, &args).await,
        Command::Sessions(args) => sessions::run(&global, &args).await,
        Command::Show(args) => show::run(&global, &args).await,
        Command::Approve(args) => decide::approve(&global, &args).await,
        Command::Reject(args) => decide::reject(&global, &args).await,
        Command::Pause(args) => pause::pause(&global, &args).await,
        Command::Resume(args) => pause::resume(&global, &args).await,
        Command::Audit(args) => audit::run(&global, &args).await,
        Command::DemoShop(args) => demo::shop::run(&args).await,
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_example_is_a_valid_command_line() {
        let help: String = Cli::command()
            .get_subcommands()
            .filter_map(|command| command.get_after_help())
            .map(|help| format!("{help}\n"))
            .collect();
        let lines: Vec<_> =
            help.lines().filter(|line| line.starts_with("  ")).filter_map(|line| line.split(" > ").next()).collect();
        assert!(lines.len() > 20);
        for line in lines {
            let quoted = line.split('\'').enumerate();
            let words = quoted
                .flat_map(|(index, part)| if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
            assert!(Cli::try_parse_from(words).is_ok(), "{line}");
        }
    }
}
