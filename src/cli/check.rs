//! `stanch check`

use std::path::Path;

use futures_util::future::join_all;

use serde_json::json;

use super::{Global, render};
use crate::{
    catalog::{Catalog, Problem, Problems},
    text::count,
    tools::Clusters,
};

#[derive(clap::Args)]
pub struct Args {
    /// Also sign in to each cluster, and name each permission that is missing there
    #[arg(long)]
    live: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let file = global.config_file();
    let loaded = match Catalog::load(&file) {
        Ok(catalog) if args.live => try_clusters(&catalog, &file).await.map(|()| catalog),
        loaded => loaded,
    };
    if args.json {
        render::json(
            &json!({"ok": loaded.is_ok(), "problems": loaded.as_ref().err().map_or(&[][..], |problems| &problems.0)}),
        )?;
        return Ok(loaded.map(drop)?);
    }
    let catalog = loaded?;
    let (rules, playbooks) = (count(catalog.rules.len(), "rule"), count(catalog.playbooks.len(), "playbook"));
    render::say(format!("{} is sound: {rules} and {playbooks}, with the built-in ones.", file.display()))?;
    for cluster in catalog.config.clusters.iter().filter(|_| args.live) {
        render::say(format!("  The cluster {} answers, and grants all that stanch needs.", cluster.name))?;
    }
    for limit in limitations(&catalog) {
        render::say(format!("  {limit}"))?;
    }
    Ok(())
}

async fn try_clusters(catalog: &Catalog, file: &Path) -> Result<(), Problems> {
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
    if problems.is_empty() { Ok(()) } else { Err(Problems(problems)) }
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
        (config.model.is_none(), "No `model`: playbooks alone make the diagnosis."),
    ];
    limits.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect()
}
