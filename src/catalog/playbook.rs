//! Playbooks: what to look at, what it may mean, and what helps.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Operation,
    playbook_test::PlaybookTest,
    site::{Place, Plan, Site},
    step_template::StepTemplate,
    template::{self, Context, Form, ProbeOutput, RenderError, Renderer},
};
use crate::{
    alert::{Alert, Kind, Target},
    period::Period,
    text,
};

const MAX_SENTENCE: usize = 600;
const MAX_PROMPT: usize = 8000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Playbook {
    pub name: String,
    pub target: TargetKind,
    /// A built-in playbook whose probes, findings and remedies this one has too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extends: Option<String>,
    /// Its alerts are about pods that are not ready, so the check of any action on the workload speaks for them.
    #[serde(default)]
    pub fixed_when_ready: bool,
    /// The headline in chat. Without one, the alert's name serves.
    pub title: Option<String>,
    #[serde(default)]
    /// Reads that run side by side, by name.
    pub probes: IndexMap<String, StepTemplate>,
    #[serde(default)]
    pub findings: Vec<FindingTemplate>,
    /// Advice for the model.
    pub prompt: Option<String>,
    /// A Markdown file with more advice, beside this one. It is no template.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runbook: Option<Runbook>,
    #[serde(default)]
    pub remedies: IndexMap<String, RemedyTemplate>,
    /// `stanch check` runs them.
    #[serde(default, skip_serializing)]
    pub(super) tests: Vec<PlaybookTest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    Host,
    /// A pod, a workload or a volume claim.
    #[serde(alias = "pod", alias = "workload")]
    #[schemars(transform = with_aliases)]
    Kubernetes,
    /// A node that only its cluster knows.
    Node,
    /// It has findings and a prompt, and runs nothing.
    None,
}

/// schemars leaves a variant's aliases out.
fn with_aliases(schema: &mut schemars::Schema) {
    schema.remove("const");
    schema.insert("enum".into(), serde_json::json!(["kubernetes", "pod", "workload"]));
}

/// Written as a path. A session's snapshot has the text, so that it outlives the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write the path of a Markdown file")]
pub enum Runbook {
    File(String),
    #[schemars(skip)]
    Read {
        text: String,
    },
}

impl TargetKind {
    pub fn of(target: &Target) -> Self {
        match target {
            Target::None => Self::None,
            Target::Host(_) => Self::Host,
            Target::Object(object) if object.kind == Kind::Node => Self::Node,
            Target::Object(_) => Self::Kubernetes,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindingTemplate {
    /// An expression, such as `'oom-kill' in probes.state.stdout`.
    pub when: String,
    /// The cause, in one sentence.
    pub say: String,
    /// A line of evidence.
    pub quote: Option<String>,
    /// What a person should do.
    pub next: Option<String>,
    pub remedy: Option<String>,
    /// Go straight to the remedy, with no model.
    #[serde(default)]
    pub sure: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemedyTemplate {
    pub run: StepTemplate,
    /// A read that exits 0 once the fault is gone.
    pub verify: Option<StepTemplate>,
    /// Runs if the check fails.
    pub undo: Option<StepTemplate>,
    /// How long the check may take to pass.
    pub settle: Option<Period>,
}

/// What a playbook makes of its probes' output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    pub findings: Vec<Finding>,
    pub remedies: IndexMap<String, Plan>,
    pub prompt: String,
    /// The parts of the playbook that could not be used, and why.
    pub faults: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Its place in the playbook.
    pub index: usize,
    pub say: String,
    pub quote: Option<String>,
    pub next: Option<String>,
    pub remedy: Option<String>,
    pub sure: bool,
}

impl Assessment {
    /// The first finding that has a usable remedy.
    pub fn choice(&self) -> Option<(&Finding, &str, &Plan)> {
        self.findings.iter().find_map(|finding| {
            let (name, plan) = self.remedies.get_key_value(finding.remedy.as_ref()?)?;
            Some((finding, name.as_str(), plan))
        })
    }

    /// Drops a remedy, and says why if a finding wanted it.
    pub fn rule_out(&mut self, name: &str, why: &str) {
        self.remedies.shift_remove(name);
        if self.findings.iter().any(|finding| finding.remedy.as_deref() == Some(name)) {
            self.faults.push(format!("the remedy `{name}` cannot be used: {why}"));
        }
    }

    /// The finding that the message leads with.
    pub fn leading(&self) -> Option<&Finding> {
        self.choice().map(|(finding, ..)| finding).or(self.findings.first())
    }
}

pub type ProbeOutputs = BTreeMap<String, ProbeOutput>;

fn renderer<'a>(alert: &'a Alert, site: &Site, probes: &ProbeOutputs, found: bool) -> Renderer<'a> {
    let target = site.fields();
    let host = target.get("name").map_or("", String::as_str);
    Renderer::new(&Context {
        labels: &alert.labels,
        annotations: &alert.annotations,
        host,
        target: &target,
        probes,
        found,
    })
}

impl Playbook {
    /// Its own findings come first, and its own probes and remedies replace those of the same name.
    pub(super) fn extending(mut self, base: &Self) -> Self {
        self.probes = base.probes.clone().into_iter().chain(self.probes).collect();
        self.remedies = base.remedies.clone().into_iter().chain(self.remedies).collect();
        self.findings.extend(base.findings.iter().cloned());
        self.fixed_when_ready |= base.fixed_when_ready;
        Self { title: self.title.or(base.title.clone()), prompt: self.prompt.or(base.prompt.clone()), ..self }
    }

    /// In a cluster it ends with the cluster's name, whatever the playbook says.
    pub fn title(&self, alert: &Alert, site: &Site) -> String {
        let (on_target, whereabouts) = match site.place {
            Place::Nowhere => (String::new(), String::new()),
            Place::Host(name, _) => (format!(" on {name}"), String::new()),
            Place::Cluster(object, cluster) if object.kind == Kind::Node => {
                (format!(" on {object}"), format!(" ({})", cluster.name))
            }
            Place::Cluster(object, cluster) => {
                (format!(" on {object}"), format!(" ({} in {})", object.namespace, cluster.name))
            }
        };
        let own =
            self.title.as_ref().and_then(|title| renderer(alert, site, &ProbeOutputs::new(), false).text(title).ok());
        let title = own.filter(|title| !title.is_empty()).unwrap_or_else(|| format!("{}{on_target}", alert.name()));
        format!("{}{whereabouts}", text::clip(&text::one_line(&title), 200))
    }

    /// What is left of a pod's alert without the labels that tell pods apart, unless this playbook uses them.
    pub fn fault_in(&self, alert: &Alert) -> String {
        let source = serde_json::json!(self).to_string();
        let matters = |name: &str| {
            ["alertname", "container", "exported_container"].contains(&name)
                || source.contains(&format!("labels.{name}"))
                || source.contains("labels[")
        };
        alert.labels.iter().filter(|(name, _)| matters(name)).map(|(name, value)| format!("{name}={value} ")).collect()
    }

    /// The probes in groups that can run side by side. One that uses another's output comes in a later group.
    pub fn waves(&self) -> Vec<Vec<&str>> {
        let mut waves: Vec<Vec<&str>> = Vec::new();
        for (name, source) in &self.probes {
            let needs = source.needs();
            let wave = waves
                .iter()
                .rposition(|wave| needs.iter().any(|need| wave.contains(&need.as_str())))
                .map_or(0, |last| last + 1);
            waves.resize(waves.len().max(wave + 1), Vec::new());
            waves[wave].push(name);
        }
        waves
    }

    /// The command for one probe. `Ok(None)` when its template leaves it out for this alert.
    pub fn probe(
        &self,
        name: &str,
        alert: &Alert,
        site: &Site,
        earlier: &ProbeOutputs,
    ) -> Result<Option<Operation>, String> {
        let Some(source) = self.probes.get(name) else { return Ok(None) };
        if let Some(missing) = source.needs().into_iter().find(|name| !earlier.contains_key(name)) {
            return Err(format!("it needs the probe `{missing}`, which gave no result"));
        }
        let Some(command) = source.render(&renderer(alert, site, earlier, false))? else { return Ok(None) };
        site.read(&command).map(Some).map_err(|reason| format!("a probe must be a read, but {reason}"))
    }

    pub fn assess(&self, alert: &Alert, site: &Site, probes: &ProbeOutputs) -> Assessment {
        let mut assessment = Assessment::default();
        let mut render = renderer(alert, site, probes, false);
        for (index, finding) in self.findings.iter().enumerate() {
            match finding.evaluate(index, &render, probes) {
                Ok(None) => {}
                Ok(Some(finding)) => {
                    assessment.findings.push(finding);
                    render = renderer(alert, site, probes, true);
                }
                Err(error) => assessment.faults.push(format!("finding {} was skipped: {error}", index + 1)),
            }
        }
        for (name, remedy) in &self.remedies {
            match remedy.draft(&render, site).and_then(|draft| site.plan(&draft)) {
                Ok(plan) => drop(assessment.remedies.insert(name.clone(), plan)),
                Err(why) => assessment.rule_out(name, &why),
            }
        }
        match render.text(self.prompt.as_deref().unwrap_or_default()) {
            Ok(prompt) => assessment.prompt = text::clip(&prompt, MAX_PROMPT).into(),
            Err(error) => assessment.faults.push(format!("the prompt was skipped: {error}")),
        }
        if let Some(Runbook::Read { text }) = &self.runbook {
            assessment.prompt = format!("{}\n\n{text}", assessment.prompt).trim().into();
        }
        assessment
    }
}

impl FindingTemplate {
    fn evaluate(&self, index: usize, render: &Renderer, probes: &ProbeOutputs) -> Result<Option<Finding>, RenderError> {
        // Missing data is no evidence, so a probe that did not finish decides nothing.
        if template::keys_of("probes", &self.when, Form::Condition).iter().any(|name| !probes.contains_key(name))
            || !render.condition(&self.when)?
        {
            return Ok(None);
        }
        let sentence = |source: &str| {
            render.text(source).map(|text| text::clip(&text::one_line(&text), MAX_SENTENCE).into_owned())
        };
        let optional = |source: &Option<String>| {
            source.as_deref().and_then(|source| sentence(source).ok()).filter(|text| !text.is_empty())
        };
        let (say, quote, next) = (sentence(&self.say)?, optional(&self.quote), optional(&self.next));
        Ok(Some(Finding { index, say, quote, next, remedy: self.remedy.clone(), sure: self.sure }))
    }
}

impl RemedyTemplate {
    fn draft(&self, render: &Renderer, site: &Site) -> Result<Plan, String> {
        let step = |source: &StepTemplate| source.render(render)?.ok_or_else(|| "a command of it is empty".to_owned());
        let (verify, undo) = (self.verify.as_ref().map(step).transpose()?, self.undo.as_ref().map(step).transpose()?);
        Ok(Plan::new(step(&self.run)?, verify, undo, self.settle.unwrap_or(site.settle())))
    }
}
