//! `stanch try`: the session machine on a journal in memory, where nothing but probes can run.

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::{Global, playbooks, render, show};
use crate::{
    alert::{Alert, Labels, Target},
    catalog::{Catalog, Examination, Settings, TargetKind},
    chat::{self, Card},
    session::{AlertId, CaseOpening, Event, Exit, Probe, Record, Session, SessionId, Start},
    tools::{Lookup, Tools},
};

#[derive(clap::Args)]
pub struct Args {
    /// As `stanch playbooks` lists it
    playbook: String,
    /// Such as web-1, deployment/shop/web or none. It must be in the inventory
    #[arg(value_parser = Target::from_short)]
    target: Target,
    /// The alert's labels
    #[arg(value_name = "NAME=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    /// Print JSON. Its `test` can go under the playbook's `tests`
    #[arg(long)]
    json: bool,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it like name=shop.service")?;
    Ok((name.into(), value.into()))
}

pub async fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let catalog = Catalog::load_untested(&global.config_file())?;
    let (playbook, tools) = (playbooks::named(&catalog, &args.playbook)?, Tools::new(&catalog.config));
    let target = tools.session_target(&catalog, args.target.clone(), Lookup::Thorough).await;
    let kind = render::word(playbook.target);
    ensure!(
        TargetKind::of(&target) == playbook.target,
        "`{}` has `target: {kind}`, and is not for {target}",
        playbook.name
    );
    let site = catalog.site(&target).map_err(anyhow::Error::msg).with_context(|| target.to_string())?;
    let mut labels = Labels::from([("alertname".into(), playbook.name.clone())]);
    labels.extend(args.labels.iter().map(|(name, value)| (name.clone(), catalog.redactor.redact(value).into())));
    let alert = Alert::firing(labels.clone());

    let (runs, assessment) = tools.diagnose(playbook, &alert, &site).await;
    let finished = runs.iter().filter_map(|run| {
        let (Exit::Status(status), output) = (&run.ran.exit, &run.ran.output) else { return None };
        Some((&run.name, json!({"stdout": output.stdout, "stderr": output.stderr, "status": status})))
    });
    let test = json!({
        "labels": labels, "target": target, "probes": finished.collect::<serde_json::Value>(),
        "findings": assessment.findings.iter().map(|finding| &finding.say).collect::<Vec<_>>(),
        "remedy": assessment.choice().map(|(_, name, _)| name),
    });
    let is_whole = assessment.faults.is_empty() && runs.iter().all(|run| matches!(run.ran.exit, Exit::Status(_)));
    let probes =
        runs.iter().map(|run| Probe { name: run.name.clone(), step: run.ran.as_step(&run.command, &catalog.redactor) });

    let (title, hold) = (Examination::new(playbook, &alert, &site).title(), catalog.config.defaults.hold());
    let case = CaseOpening {
        id: AlertId::new(0, 0),
        title,
        alert,
        rule: "try".into(),
        playbook: playbook.clone(),
        hold,
        fault: None,
        task: None,
    };
    let (id, journal) = concluded([
        Event::Opened { target: target.clone(), settings: Settings::default(), case: case.into() },
        Event::Started(Start { model: None, rounds: 0, prometheus_lag: None, recalls: false }),
        Event::Probed { case: 0, probes: probes.collect(), assessment },
    ]);
    let (session, thread) = chat::replay(&id, &journal).context("the trial did not open")?;
    let card =
        Card { ask: None, status: "a trial, which changes nothing".into(), ..Card::of(&session, &catalog.config) };
    if args.json {
        render::json(&json!({"card": card, "test": test}))?;
    } else {
        thread.iter().try_for_each(|note| render::say(render::note(note, show::OUTPUT_BYTES)))?;
        render::say(format!("\n{}", render::card(&card)))?;
    }
    if !is_whole {
        let lacks_a_label = thread.iter().any(|note| note.text.contains("has no label"));
        bail!(
            "part of the playbook could not run{}",
            if lacks_a_label { "; a label goes after the target, as NAME=VALUE" } else { "" }
        );
    }
    Ok(())
}

/// With what the machine concludes from these by itself.
fn concluded(events: [Event; 3]) -> (SessionId, Vec<Record>) {
    let (id, at) = (SessionId::from_seed("try"), Timestamp::now());
    let mut journal = Vec::from(events.map(|event| Record { at, event }));
    while let Some(event) = Session::fold(&id, &journal).and_then(|session| session.conclusion(at)) {
        journal.push(Record { at, event });
    }
    (id, journal)
}
