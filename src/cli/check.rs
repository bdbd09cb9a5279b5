//! `stanch check`

use serde_json::json;

use super::{Global, live::try_services, render};
use crate::{
    catalog::{Catalog, Problem, Problems, Rule},
    text::{self, count},
    web,
};

#[derive(clap::Args)]
pub struct Args {
    /// Also try each cluster, model and other server, and name each permission that is missing
    #[arg(long)]
    live: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let file = global.config_file();
    let with_its_certificate = |catalog: Catalog| match catalog.config.tls.as_ref().map(web::tls::acceptor) {
        Some(Err(error)) => {
            let fix = "give the certificate with its chain, and its own key with no passphrase, in PEM".into();
            Err(Problems(vec![Problem { file: file.clone(), line: None, message: error.to_string(), fix }]))
        }
        Some(Ok(_)) | None => Ok(catalog),
    };
    let loaded = match Catalog::load(&file).and_then(with_its_certificate) {
        Ok(catalog) if args.live => try_services(&catalog, &file).await.map(|found| (catalog, found)),
        loaded => loaded.map(|catalog| (catalog, Vec::new())),
    };
    if args.json {
        let (warnings, problems) =
            loaded.as_ref().map_or_else(|problems| (&[][..], &problems.0[..]), |(catalog, _)| (&catalog.warnings, &[]));
        render::json(&json!({"ok": loaded.is_ok(), "problems": problems, "warnings": warnings}))?;
        return Ok(loaded.map(drop)?);
    }
    let (catalog, found) = loaded?;
    let (rules, playbooks) = (count(catalog.rules.len(), "rule"), count(catalog.playbooks.len(), "playbook"));
    render::say(format!("{} is sound: {rules} and {playbooks}, with the built-in ones.", file.display()))?;
    for line in found.iter().chain(&next_runs(&catalog)).map(String::as_str).chain(limitations(&catalog)) {
        render::say(format!("  {}", text::visible(line)))?;
    }
    for warning in &catalog.warnings {
        render::say(format!("\n{}: {}", render::paint(render::BAD, "warning"), text::visible(&warning.to_string())))?;
    }
    Ok(())
}

fn next_runs(catalog: &Catalog) -> Vec<String> {
    let next_run = |rule: &Rule| {
        let next = rule.schedule.as_ref()?.next_after(jiff::Timestamp::now())?;
        Some(format!("The rule `{}` next runs on {}.", rule.name, next.strftime("%a %F at %H:%M UTC")))
    };
    catalog.rules.iter().filter_map(next_run).collect()
}

/// What a sound config will still not do.
pub fn limitations(catalog: &Catalog) -> Vec<&'static str> {
    let config = &catalog.config;
    let approvers = config.approvers(None);
    let none_in_slack =
        !approvers.iter().any(|name| config.people.get(*name).is_some_and(|person| person.slack.is_some()));
    let limits = [
        (
            config.hosts.is_empty() && config.clusters.is_empty(),
            "No `hosts` or `clusters`: alerts are recorded, and nothing is looked at.",
        ),
        (approvers.is_empty(), "No approver under `people`: changes are proposed, and nobody can approve them."),
        (config.channels.is_empty(), "No `channels`: sessions show only in `stanch sessions`."),
        (
            !config.channels.is_empty() && !approvers.is_empty() && none_in_slack,
            "No approver has a `slack` id: the buttons work for nobody.",
        ),
        (config.alertmanager.is_none(), "No `alertmanager`: a silence made there does not stop a change."),
        (
            config.loki.is_some() && !config.model_may_query_logs(),
            "Some output is withheld, so only playbooks may query Loki, and not the model.",
        ),
        (config.all_models().next().is_none(), "No `model`: playbooks alone make the diagnosis."),
    ];
    limits.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect()
}
