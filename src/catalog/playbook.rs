//! Playbooks: what to look at, what it may mean, and what helps.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{
    site::{DEFAULT_SETTLE, Draft, Plan, Site},
    template::{self, Context, Form, ProbeOutput, RenderError, Renderer},
};
use crate::{alert::Alert, period::Period, text};

const MAX_SENTENCE: usize = 600;
const MAX_PROMPT: usize = 8000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Playbook {
    pub name: String,
    pub target: TargetKind,
    /// The headline in chat. Without one, the alert's name serves.
    pub title: Option<String>,
    #[serde(default)]
    pub probes: IndexMap<String, String>,
    #[serde(default)]
    pub findings: Vec<FindingTemplate>,
    pub prompt: Option<String>,
    #[serde(default)]
    pub remedies: IndexMap<String, RemedyTemplate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    Host,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FindingTemplate {
    pub when: String,
    pub say: String,
    pub quote: Option<String>,
    pub next: Option<String>,
    pub remedy: Option<String>,
    #[serde(default)]
    pub sure: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemedyTemplate {
    pub run: String,
    pub verify: Option<String>,
    pub undo: Option<String>,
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

    /// The finding that the message leads with.
    pub fn leading(&self) -> Option<&Finding> {
        self.choice().map(|(finding, ..)| finding).or(self.findings.first())
    }
}

pub type ProbeOutputs = BTreeMap<String, ProbeOutput>;

fn renderer<'a>(alert: &'a Alert, host: &'a str, probes: &'a ProbeOutputs, found: bool) -> Renderer<'a> {
    Renderer::new(&Context { labels: &alert.labels, annotations: &alert.annotations, host, probes, found })
}

impl Playbook {
    pub fn title(&self, alert: &Alert, host: &str) -> String {
        let own =
            self.title.as_ref().and_then(|title| renderer(alert, host, &ProbeOutputs::new(), false).text(title).ok());
        let title = own.filter(|title| !title.is_empty()).unwrap_or_else(|| format!("{} on {host}", alert.name()));
        text::clip(&text::one_line(&title), 200).into()
    }

    /// The probes in groups that can run side by side. One that uses another's output comes in a later group.
    pub fn waves(&self) -> Vec<Vec<&str>> {
        let mut waves: Vec<Vec<&str>> = Vec::new();
        for (name, source) in &self.probes {
            let needs = template::keys_of("probes", source, Form::Command);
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
    ) -> Result<Option<String>, String> {
        let source = self.probes.get(name).map_or("", String::as_str);
        if let Some(missing) = missing_probe(source, Form::Command, earlier) {
            return Err(format!("it needs the probe `{missing}`, which gave no result"));
        }
        let command =
            renderer(alert, site.name.as_str(), earlier, false).command(source).map_err(|error| error.to_string())?;
        if command.is_empty() {
            return Ok(None);
        }
        site.read(&command).map(Some).map_err(|reason| format!("a probe must be a read, but {reason}"))
    }

    pub fn assess(&self, alert: &Alert, site: &Site, probes: &ProbeOutputs) -> Assessment {
        let mut assessment = Assessment::default();
        let mut render = renderer(alert, site.name.as_str(), probes, false);
        for (index, finding) in self.findings.iter().enumerate() {
            match finding.evaluate(index, &render, probes) {
                Ok(None) => {}
                Ok(Some(finding)) => {
                    assessment.findings.push(finding);
                    render = renderer(alert, site.name.as_str(), probes, true);
                }
                Err(error) => assessment.faults.push(format!("finding {} was skipped: {error}", index + 1)),
            }
        }
        for (name, remedy) in &self.remedies {
            match remedy.draft(&render).map_err(|error| error.to_string()).and_then(|draft| site.plan(&draft)) {
                Ok(plan) => drop(assessment.remedies.insert(name.clone(), plan)),
                Err(why) if assessment.findings.iter().any(|finding| finding.remedy.as_ref() == Some(name)) => {
                    assessment.faults.push(format!("the remedy `{name}` cannot be used: {why}"));
                }
                Err(_) => {}
            }
        }
        match render.text(self.prompt.as_deref().unwrap_or_default()) {
            Ok(prompt) => assessment.prompt = text::clip(&prompt, MAX_PROMPT).into(),
            Err(error) => assessment.faults.push(format!("the prompt was skipped: {error}")),
        }
        assessment
    }
}

fn missing_probe(source: &str, form: Form, probes: &ProbeOutputs) -> Option<String> {
    template::keys_of("probes", source, form).into_iter().find(|name| !probes.contains_key(name))
}

impl FindingTemplate {
    fn evaluate(&self, index: usize, render: &Renderer, probes: &ProbeOutputs) -> Result<Option<Finding>, RenderError> {
        // Missing data is no evidence, so a probe that did not finish decides nothing.
        if missing_probe(&self.when, Form::Condition, probes).is_some() || !render.condition(&self.when)? {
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
    fn draft(&self, render: &Renderer) -> Result<Draft, RenderError> {
        let optional = |source: &Option<String>| source.as_deref().map(|source| render.command(source)).transpose();
        let settle = self.settle.unwrap_or(DEFAULT_SETTLE);
        Ok(Draft {
            run: render.command(&self.run)?,
            verify: optional(&self.verify)?,
            undo: optional(&self.undo)?,
            settle,
        })
    }
}
