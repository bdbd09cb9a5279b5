//! `stanch playbooks`

use std::sync::Arc;

use anyhow::{Context, anyhow};
use serde_json::json;

use super::{Global, render};
use crate::{
    catalog::{Catalog, Playbook, built_in_playbook},
    text,
};

#[derive(clap::Args)]
pub struct Args {
    /// Print this one, as it is written
    name: Option<String>,
    /// Print JSON; of one playbook, with all that it extends
    #[arg(long)]
    json: bool,
}

pub fn named<'a>(catalog: &'a Catalog, name: &str) -> anyhow::Result<&'a Arc<Playbook>> {
    let others = || text::suggest(name, catalog.playbooks.keys().map(String::as_str));
    catalog.playbooks.get(name).ok_or_else(|| anyhow!("there is no playbook `{name}`; {}", others()))
}

pub fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let catalog = global.catalog_for_routing()?;
    let Some(name) = &args.name else { return list(&catalog, args.json) };
    let playbook = named(&catalog, name)?;
    if args.json {
        return render::json(playbook);
    }
    let source = match catalog.playbook_files.get(name) {
        Some(file) => std::fs::read_to_string(file).with_context(|| file.display().to_string())?,
        None => built_in_playbook(name).unwrap_or_default().into(),
    };
    let lines = source.trim_start_matches('\u{feff}').lines();
    Ok(render::say(lines.map(text::visible).collect::<Vec<_>>().join("\n"))?)
}

fn list(catalog: &Catalog, as_json: bool) -> anyhow::Result<()> {
    let (mut objects, mut rows) = (Vec::new(), Vec::new());
    for (name, playbook) in &catalog.playbooks {
        let rules = catalog.rules.iter().filter(|rule| rule.playbook.as_ref() == Some(name));
        let rules: Vec<_> = rules.map(|rule| rule.name.as_str()).collect();
        let remedies: Vec<_> = playbook.remedies.keys().map(String::as_str).collect();
        let file = catalog.playbook_files.get(name).map(|file| file.display().to_string());
        objects
            .push(json!({"name": name, "target": playbook.target, "file": file, "rules": rules, "remedies": remedies}));
        let some = |names: &[&str]| match names {
            [] => "-".into(),
            [first, second, _, _, ..] => format!("{first}, {second} and {} more", names.len() - 2),
            few => few.join(", "),
        };
        rows.push([
            name.clone(),
            render::word(playbook.target),
            file.unwrap_or("built in".into()),
            some(&rules),
            some(&remedies),
        ]);
    }
    if as_json {
        render::json(&objects)
    } else {
        Ok(render::table(["PLAYBOOK", "TARGET", "FROM", "RULES", "REMEDIES"], rows, 0)?)
    }
}
