//! `stanch token`

use anyhow::{Context, ensure};

use super::{Global, render};
use crate::{
    catalog::Config,
    period::Period,
    store::audit::{About, Action, Record},
    text,
    web::Signer,
};

#[derive(clap::Args)]
pub struct Args {
    /// Someone under `people` in the config
    name: String,
    /// How long the token lasts
    #[arg(long = "for", default_value = "12h", value_name = "TIME")]
    lifetime: Period,
}

pub fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let config = Config::read(&global.config_file())?;
    let token = sign(&config, &args.name, args.lifetime)?;
    let login =
        ["SUDO_USER", "USER"].into_iter().find_map(|name| std::env::var(name).ok()).unwrap_or_else(|| "unknown".into());
    let detail = format!("a token for {}, made by the login {login}, lasts {}", args.name, args.lifetime);
    Record::now(Action::Token, &args.name, About::default(), &detail)
        .spool(&config.data_dir)
        .context("cannot record the token in the audit")?;
    Ok(render::say(token)?)
}

pub fn sign(config: &Config, name: &str, lifetime: Period) -> anyhow::Result<String> {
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
    Ok(signer.with_context(context)?.sign(name, lifetime)?)
}
