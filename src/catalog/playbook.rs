//! Playbooks: what to look at, what it may mean, and what helps.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{playbook_test::PlaybookTest, step_template::StepTemplate};
use crate::{
    alert::{Alert, Kind, Target},
    output::Printout,
    period::Period,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Playbook {
    pub name: String,
    pub target: TargetKind,
    /// A built-in playbook whose probes, values, findings and remedies this one has too.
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
    /// Expressions, by the name under which any template can use them.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub values: IndexMap<String, String>,
    /// Those of its values that take the place of its base's.
    #[serde(default, skip_serializing)]
    pub(super) replaces: Vec<String>,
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
    /// It applies only while all is as it was recorded. `stanch memory offer` writes this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub like: Option<Likeness>,
}

/// Its texts are shapes, with `#` for a time, size, count or process id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Likeness {
    /// All the findings before it that apply, each with its quote after a `>`.
    pub findings: Vec<String>,
    pub probes: IndexMap<String, Printout>,
    /// Its remedy's command.
    pub runs: Option<String>,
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

impl Playbook {
    /// For a person's task, which the model works on alone.
    pub fn blank(target: &Target) -> Self {
        Self {
            name: "task".into(),
            target: TargetKind::of(target),
            extends: None,
            fixed_when_ready: false,
            title: None,
            probes: IndexMap::new(),
            values: IndexMap::new(),
            replaces: Vec::new(),
            findings: Vec::new(),
            prompt: None,
            runbook: None,
            remedies: IndexMap::new(),
            tests: Vec::new(),
        }
    }

    /// Its own findings come first, and its own probes, values and remedies replace those of the same name.
    pub(super) fn extending(mut self, base: &Self) -> Self {
        self.probes = base.probes.clone().into_iter().chain(self.probes).collect();
        self.values = base.values.clone().into_iter().chain(self.values).collect();
        self.remedies = base.remedies.clone().into_iter().chain(self.remedies).collect();
        self.findings.extend(base.findings.iter().cloned());
        self.fixed_when_ready |= base.fixed_when_ready;
        Self { title: self.title.or(base.title.clone()), prompt: self.prompt.or(base.prompt.clone()), ..self }
    }

    /// What is left of a pod's alert without the labels that tell pods apart, unless this playbook uses them.
    pub fn fault_in(&self, alert: &Alert) -> String {
        let about_labels: Vec<_> = self.sources().filter(|source| source.contains("labels")).collect();
        let matters = |name: &str| {
            let dotted = format!("labels.{name}");
            ["alertname", "container", "exported_container"].contains(&name)
                || about_labels.iter().any(|source| source.contains(&dotted) || source.contains("labels["))
        };
        alert.labels.iter().filter(|(name, _)| matters(name)).map(|(name, value)| format!("{name}={value} ")).collect()
    }

    /// Every template in it.
    fn sources(&self) -> impl Iterator<Item = &str> {
        let of_findings = self
            .findings
            .iter()
            .flat_map(|each| [&each.when, &each.say].into_iter().chain(&each.quote).chain(&each.next));
        let texts = self.title.iter().chain(&self.prompt).chain(self.values.values()).chain(of_findings);
        let of_remedies =
            self.remedies.values().flat_map(|each| [&each.run].into_iter().chain(&each.verify).chain(&each.undo));
        let of_steps = self.probes.values().chain(of_remedies).flat_map(StepTemplate::sources);
        texts.map(String::as_str).chain(of_steps.map(|(source, _)| source))
    }
}
