//! `stanch check`

use std::path::Path;

use futures_util::future::join_all;

use serde_json::json;

use super::{Global, render};
use crate::{
    catalog::{Catalog, Problem, Problems, Rule},
    intake::nats,
    text::{self, count},
    tools::{Alertmanager, Clusters},
};

#[derive(clap::Args)]
pub struct Args {
    /// Also sign in to Alertmanager, NATS and each cluster, and name each permission that is missing there
    #[arg(long)]
    live: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let file = global.config_file();
    let loaded = match Catalog::load(&file) {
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

/// What was found, a line for each.
async fn try_services(catalog: &Catalog, file: &Path) -> Result<Vec<String>, Problems> {
    let (clusters, configured) = (Clusters::default(), &catalog.config.clusters);
    let answers = join_all(configured.iter().map(|cluster| clusters.missing_permissions(cluster))).await;
    let problem = |message: String, fix| Problem {
        file: file.into(),
        line: None,
        message: catalog.redactor.redact(&message).into(),
        fix,
    };
    let mut problems = Vec::new();
    for (cluster, answer) in configured.iter().zip(answers) {
        let missing = answer
            .map_err(|why| problems.push(problem(why, "correct that, and check again".into())))
            .unwrap_or_default();
        for (binding, missing) in missing {
            let (place, fix) = match binding.namespace {
                Some(name) => (
                    format!(", namespace {name}"),
                    format!("check that the namespace exists, and bind the role {} there", binding.role),
                ),
                None => (String::new(), format!("bind the role {} across the cluster", binding.role)),
            };
            let message = format!("in the cluster {}{place}, stanch may not {}", cluster.name, missing.join(", "));
            problems.push(problem(message, format!("{fix}; docs/kubernetes.md has the commands")));
        }
    }
    let mut found: Vec<_> = configured
        .iter()
        .map(|cluster| format!("The cluster {} answers, and grants all that stanch needs.", cluster.name))
        .collect();
    let mut note = |answer| match answer {
        Ok(line) => found.push(line),
        Err(why) => problems.push(problem(why, "correct that, and check again".into())),
    };
    if let Some(config) = catalog.config.alertmanager.clone() {
        let silences =
            Alertmanager::new(config).silences().await.map_err(|why| format!("Alertmanager cannot be asked: {why}"));
        note(
            silences
                .map(|silences| format!("Alertmanager answers, with {} in force.", count(silences.len(), "silence"))),
        );
    }
    if let Some(config) = &catalog.config.nats {
        note(nats::try_out(config).await.map_err(|why| format!("NATS cannot be read: {why}")));
    }
    if problems.is_empty() { Ok(found) } else { Err(Problems(problems)) }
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
        (config.model.is_none(), "No `model`: playbooks alone make the diagnosis."),
    ];
    limits.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect()
}
