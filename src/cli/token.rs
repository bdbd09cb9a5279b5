//! `stanch token`

use anyhow::{Context, ensure};

use super::{Global, render};
use crate::{
    catalog::Config,
    period::Period,
    store::audit::{About, Action, Record},
    text,
    web::{self, Signer},
};

#[derive(clap::Args)]
pub struct Args {
    /// Someone under `people` in the config
    name: String,
    /// Print a link that signs them in to the console, once
    #[arg(long)]
    link: bool,
    /// How long it lasts [default: 12h, or 15m for a link]
    #[arg(long = "for", value_name = "TIME")]
    lifetime: Option<Period>,
}

pub fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let config = Config::read(&global.config_file())?;
    let lifetime = args.lifetime.unwrap_or(Period::minutes(if args.link { 15 } else { 12 * 60 }));
    let (what, token) = match args.link {
        true => ("a sign-in link", link(&config, &args.name, lifetime)?),
        false => ("a token", sign(&config, &args.name, lifetime)?),
    };
    let login =
        ["SUDO_USER", "USER"].into_iter().find_map(|name| std::env::var(name).ok()).unwrap_or_else(|| "unknown".into());
    let detail = format!("{what} for {}, made by the login {login}, lasts {lifetime}", args.name);
    Record::now(Action::Token, &args.name, About::default(), &detail)
        .spool(&config.data_dir)
        .context("cannot record the token in the audit")?;
    Ok(render::say(token)?)
}

pub fn sign(config: &Config, name: &str, lifetime: Period) -> anyhow::Result<String> {
    Ok(signer_for(config, name)?.sign(name, lifetime)?)
}

pub fn link(config: &Config, name: &str, lifetime: Period) -> anyhow::Result<String> {
    Ok(config.console_url(&web::sign_in_link(&signer_for(config, name)?, name, lifetime)?))
}

pub fn signer_for(config: &Config, name: &str) -> anyhow::Result<Signer> {
    ensure!(
        config.people.contains_key(name),
        "`{name}` is not under `people`; {}",
        text::suggest(name, config.people.keys().map(String::as_str))
    );
    let signer = Signer::load(&config.data_dir);
    let context = || {
        format!(
            "cannot use the signing key in {}; run this as the daemon's user, or set STANCH_TOKEN",
            config.data_dir.display()
        )
    };
    signer.with_context(context)
}
