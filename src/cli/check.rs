//! `stanch check`

use serde_json::json;

use super::{Global, render};
use crate::{catalog::Catalog, text::count};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let file = global.config_file();
    let loaded = Catalog::load(&file);
    if args.json {
        render::json(
            &json!({"ok": loaded.is_ok(), "problems": loaded.as_ref().err().map_or(&[][..], |problems| &problems.0)}),
        )?;
        return Ok(loaded.map(drop)?);
    }
    let catalog = loaded?;
    let (rules, playbooks) = (count(catalog.rules.len(), "rule"), count(catalog.playbooks.len(), "playbook"));
    render::say(format!("{} is sound: {rules} and {playbooks}, with the built-in ones.", file.display()))?;
    for limit in limitations(&catalog) {
        render::say(format!("  {limit}"))?;
    }
    Ok(())
}

/// What a sound config will still not do.
pub fn limitations(catalog: &Catalog) -> Vec<&'static str> {
    let config = &catalog.config;
    let approvers = config.approvers(None);
    let none_in_slack =
        !approvers.iter().any(|name| config.people.get(*name).is_some_and(|person| person.slack.is_some()));
    let limits = [
        (config.hosts.is_empty(), "No `hosts`: alerts are recorded, and no host is looked at."),
        (approvers.is_empty(), "No approver under `people`: changes are proposed, and nobody can approve them."),
        (config.channels.is_empty(), "No `channels`: sessions show only in `stanch sessions`."),
        (
            !config.channels.is_empty() && !approvers.is_empty() && none_in_slack,
            "No approver has a `slack` id: the buttons work for nobody.",
        ),
        (config.model.is_none(), "No `model`: playbooks alone make the diagnosis."),
    ];
    limits.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect()
}
