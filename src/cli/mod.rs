//! The command line. One file per command.

mod alerts;
mod audit;
mod check;
mod client;
mod decide;
mod demo;
mod init;
mod live;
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

use std::{io, path::PathBuf, process::ExitCode};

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
    Demo(demo::Args),
    /// Write a working config
    Init(init::Args),
    /// Find every mistake in the config, rules and playbooks, and run their tests
    Check(check::Args),
    /// Say which rule, target and playbook each alert of a payload would get
    Route(route::Args),
    /// List the playbooks, or print one
    Playbooks(playbooks::Args),
    /// Run a playbook's probes on a target, and show what chat would get. It changes nothing
    Try(trial::Args),
    /// Print a JSON Schema, for editors
    Schema(schema::Args),
    /// Run the daemon. SIGHUP reloads its files
    Serve,
    /// Say whether a command would run unasked, wait for approval, or never run
    Policy(policy::Args),
    /// Print a person's token for the API, or a link to the console
    Token(token::Args),
    /// List alerts, each with its session or the reason why it has none
    Alerts(alerts::Args),
    /// List sessions
    Sessions(sessions::Args),
    /// Show one session: its message and its thread
    Show(show::Args),
    /// Approve a change
    Approve(decide::Args),
    /// Reject a change
    Reject(decide::RejectArgs),
    /// Silence a session's alerts for a while
    Silence(silence::Args),
    /// List the targets that storms hold back
    Storms(storms::Args),
    /// Work on a target that a storm holds back
    Start(storms::StartArgs),
    /// Stop changes at once: everywhere, or on one target or rule. Diagnosis goes on
    Pause(pause::Args),
    /// Lift a pause
    Resume(pause::ResumeArgs),
    /// List who asked, who approved, what ran where, and what came of it
    Audit(audit::Args),
    /// The service that `demo` breaks
    #[command(hide = true)]
    DemoShop(demo::shop::Args),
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
            anstream::eprintln!("{}: {}", render::paint(render::BAD, "stanch"), text::visible(&format!("{error:#}")));
            ExitCode::FAILURE
        }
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
