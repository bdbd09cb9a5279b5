//! A fix that keeps working, as a playbook and a rule. Nothing here installs them.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    catalog::{Assessment, Catalog, Finding, Likeness, Playbook, ProbeOutput, Recording, Rule},
    memory::{Lesson, Memory, Run},
    output,
    session::{Case, Event, Exit, Fix, RUNS_FOR_AN_OFFER, Session, Sign, SignSource, Step, ToolUse},
    store::{OUTPUTS, Result, Sessions, Store},
    text,
};

const REMEDY: &str = "earned";
/// Of one probe, in a test.
const MOST_OUTPUT: usize = 16 << 10;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    /// Of the playbook and of the rule.
    pub name: String,
    /// Its track record, and what adopting it would mean.
    pub record: String,
    /// As YAML.
    pub playbook: String,
    pub rule: String,
}

/// One run, as its journal has it.
struct Evidence {
    case: Case,
    probes: IndexMap<String, Step>,
    reads: Vec<(ToolUse, Step)>,
}

/// The error says why there is none.
pub async fn offer(
    memory: &Memory,
    catalog: &Catalog,
    store: &dyn Store,
    sessions: &Sessions,
) -> Result<Result<Offer, String>> {
    let Some(run) = memory.standing_run().filter(|_| memory.earns_an_offer(None)) else {
        return Ok(Err(format!(
            "an offer takes a fix of one step, with {RUNS_FOR_AN_OFFER} approved and verified runs in a row, each in a session of its own"
        )));
    };
    let (mut recordings, mut latest) = (Vec::new(), None);
    for (lesson, _) in memory.streak().take(RUNS_FOR_AN_OFFER as usize) {
        let Some(evidence) = evidence_of(lesson, sessions).await? else { continue };
        let mut probes = IndexMap::new();
        let of_signs = run.recipe.signs.iter().enumerate().filter_map(|(index, sign)| {
            let (_, step) = evidence.reads.iter().find(|(used, _)| sign.source == SignSource::Read(used.clone()))?;
            Some((probe_of(index, sign), step))
        });
        for (name, step) in
            evidence.probes.iter().map(|(name, step)| (name.clone(), step)).chain(of_signs).collect::<Vec<_>>()
        {
            probes.extend(output_of(step, store).await?.map(|output| (name, output)));
        }
        recordings.push(Recording {
            alert: evidence.case.opening.alert.clone(),
            target: memory.target.clone(),
            probes,
        });
        latest.get_or_insert(evidence.case);
    }
    Ok(latest
        .ok_or("its sessions are gone, and with them the evidence for its tests".into())
        .and_then(|case| write(memory, run, &case, &recordings, catalog)))
}

async fn evidence_of(lesson: &Lesson, sessions: &Sessions) -> Result<Option<Evidence>> {
    let Some((id, run)) = lesson.session.as_ref().zip(lesson.run()) else { return Ok(None) };
    let journal = sessions.journal(id).await?;
    let Some(mut session) = journal.first().and_then(|first| Session::open(id.clone(), first)) else { return Ok(None) };
    let mut reads = Vec::new();
    for record in &journal[1..] {
        match &record.event {
            Event::Reopened { .. } if session.reopenings == lesson.episode => break,
            Event::Reopened { .. } => reads.clear(),
            Event::Read { call, step, .. } => reads
                .extend(session.conversation.calls().get(*call).and_then(ToolUse::of).map(|used| (used, step.clone()))),
            Event::Recalled { recollection, .. } if let Some(repeat) = &recollection.repeat => {
                let used = repeat.recipe.signs.iter().filter_map(|sign| {
                    if let SignSource::Read(used) = &sign.source { Some(used.clone()) } else { None }
                });
                reads.extend(used.zip(repeat.checks.clone()));
            }
            _ => {}
        }
        session.apply(record);
    }
    Ok(session.cases.iter().find(|case| case.opening.id == run.alert).map(|case| {
        let probes =
            case.probes.iter().filter_map(|(name, number)| Some((name.clone(), session.steps.get(*number)?.clone())));
        Evidence { case: case.clone(), probes: probes.collect(), reads }
    }))
}

async fn output_of(step: &Step, store: &dyn Store) -> Result<Option<ProbeOutput>> {
    let Exit::Status(status) = step.exit else { return Ok(None) };
    let kept = match &step.output {
        Some(key) => OUTPUTS.get(store, key).await?,
        None => None,
    };
    let (stdout, stderr) =
        kept.map_or_else(|| (step.excerpt.clone(), String::new()), |kept| (kept.stdout, kept.stderr));
    Ok(Some(ProbeOutput {
        stdout: text::both_ends(&stdout, MOST_OUTPUT).into(),
        stderr: text::both_ends(&stderr, MOST_OUTPUT).into(),
        status,
    }))
}

fn probe_of(index: usize, sign: &Sign) -> String {
    match &sign.source {
        SignSource::Probe(name) => name.clone(),
        SignSource::Read(_) => format!("sign_{}", index + 1),
    }
}

/// A model's or a log's words, as a template that gives just those.
fn literal(words: &str) -> Result<String, String> {
    match (["{{", "{%", "{#"].iter().any(|opening| words.contains(opening)), words.contains("endraw")) {
        (false, _) => Ok(words.into()),
        (true, false) => Ok(format!("{{% raw %}}{words}{{% endraw %}}")),
        (true, true) => Err("it has words that a playbook would take for a template".into()),
    }
}

/// As a playbook writes that call; or, for `verify` and `undo`, the command that went with it.
fn step_template(ToolUse { tool, arguments }: &ToolUse, part: &str) -> Result<Value, String> {
    let mut own = arguments.clone();
    own.retain(|name, _| !["verify", "undo", "namespace"].contains(&name.as_str()));
    match arguments.get(part) {
        _ if part == "command" => {}
        Some(command) if own.contains_key("command") => drop(own.insert("command".into(), command.clone())),
        _ => return Ok(Value::Null),
    }
    for value in own.values_mut() {
        if let Value::String(words) = value {
            *words = literal(words)?;
        }
    }
    Ok(if tool == "ssh_execute" { own.remove("command").unwrap_or_default() } else { json!({tool: own}) })
}

/// The alert's own playbook, in which only a last finding, for this one cause, has a remedy.
fn playbook(name: &str, run: &Run, case: &Case) -> Result<Value, String> {
    let (original, assessment): (&Playbook, _) = (&case.opening.playbook, case.assessment.as_ref());
    let template = assessment.and_then(Assessment::leading).and_then(|finding| original.findings.get(finding.index));
    let findings = assessment.iter().flat_map(|assessment| &assessment.findings).map(Finding::shape).collect();
    let (mut playbook, mut like) = (json!(original), Likeness { findings, ..Likeness::default() });
    (playbook["name"], playbook["extends"], playbook["remedies"]) = (name.into(), Value::Null, json!({}));
    for (index, sign) in run.recipe.signs.iter().enumerate() {
        if let SignSource::Read(used) = &sign.source {
            playbook["probes"][probe_of(index, sign)] = step_template(used, "command")?;
        }
        like.probes.insert(probe_of(index, sign), sign.printout.clone());
    }
    playbook["remedies"][REMEDY] = match run.recipe.fixes.first() {
        Some(Fix::Own(used)) => {
            json!({"run": step_template(used, "command")?, "verify": step_template(used, "verify")?, "undo": step_template(used, "undo")?})
        }
        Some(Fix::Remedy(remedy)) => {
            json!(original.remedies.get(remedy).ok_or("its playbook no longer has that remedy")?)
        }
        None => return Err("it has no fix".into()),
    };
    let own = template.filter(|_| run.recipe.signs.is_empty()).map(|template| json!(template));
    let mut earned = own.map_or_else(|| literal(&run.recipe.cause).map(|cause| json!({"say": cause})), Ok)?;
    (earned["when"], earned["like"]) = ("true".into(), json!(like));
    (earned["remedy"], earned["sure"]) = (REMEDY.into(), true.into());
    let mut findings: Vec<_> = original.findings.iter().map(|finding| json!(finding)).collect();
    findings.iter_mut().for_each(|finding| (finding["remedy"], finding["sure"]) = (Value::Null, Value::Null));
    findings.push(earned);
    playbook["findings"] = findings.into();
    Ok(playbook)
}

/// It takes the alerts with these labels from the rule that takes them today, and from no other, and keeps that rule's settings.
fn rule(name: &str, memory: &Memory, case: &Case, today: &Rule) -> Value {
    let opening = &case.opening;
    let labels = &opening.alert.labels;
    // Each pod of a workload has labels of its own.
    let is_a_pods_own =
        |label: &str| opening.fault.is_some() && ["uid", "instance", "node", "pod_ip", "container_id"].contains(&label);
    let matcher = |(label, value): (&String, &String)| match label.as_str() {
        "pod" if opening.fault.is_some() => Some(format!("pod=~{}", json!(output::pod_pattern(value)))),
        label if is_a_pods_own(label) => None,
        label if label.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') => {
            Some(format!("{label}={}", json!(value)))
        }
        label => Some(format!("{}={}", json!(label), json!(value))),
    };
    let matchers: Vec<_> =
        labels.iter().filter_map(matcher).chain(today.matchers.iter().map(ToString::to_string)).collect();
    let own = json!({
        "name": name, "match": matchers, "before": today.name, "playbook": name, "autonomy": "auto",
        "tests": [{"labels": labels, "target": Some(&memory.target).filter(|target| target.host().is_some())}],
    });
    json!({"rules": [own.as_object().into_iter().flatten().chain(&today.written).map(|(key, value)| (key.clone(), value.clone())).collect::<serde_json::Map<_, _>>()]})
}

fn without_nulls(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null() && *field != false);
            fields.values_mut().for_each(|field| *field = without_nulls(field.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = without_nulls(item.take())),
        _ => {}
    }
    value
}

fn write(
    memory: &Memory,
    run: &Run,
    case: &Case,
    recordings: &[Recording],
    catalog: &Catalog,
) -> Result<Offer, String> {
    let name = format!("earned-{}", memory.id);
    if case.opening.playbook.findings.iter().any(|finding| finding.like.is_some()) {
        return Err(format!("the rule `{}` holds an offer for this alert already", case.opening.rule));
    }
    let today = catalog
        .rule(&case.opening.rule)
        .filter(|rule| rule.schedule.is_none())
        .ok_or("the rule that took its alert is gone, or is a schedule")?;
    let playbook = catalog.with_tests(without_nulls(playbook(&name, run, case)?), recordings, REMEDY)?;
    let runs = memory
        .streak()
        .map(|(lesson, _)| format!("\n  {} in the session {}", text::utc(lesson.at), text::listed(&lesson.session)));
    let record = format!(
        "{} on {}: {}\nApproved and verified:{}\nWith this rule, that fix runs unasked for that cause, within `limits.auto`. Any other cause is only diagnosed, or left to the model.",
        memory.subject,
        memory.target.short(),
        memory.text(),
        runs.collect::<String>()
    );
    let record = text::visible(&record).into_owned();
    let comments: String = record.lines().map(|line| format!("# {line}\n")).collect();
    let yaml = |value: Value| {
        serde_saphyr::to_string(&value).map(|yaml| format!("{comments}{yaml}")).map_err(|error| error.to_string())
    };
    let offer =
        Offer { playbook: yaml(playbook)?, rule: yaml(without_nulls(rule(&name, memory, case, today)))?, name, record };
    catalog.vet_playbook(&offer.playbook).map(|()| offer)
}
