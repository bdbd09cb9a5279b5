//! One playbook applied to one alert: its probes as commands, and then what their output means.

use std::collections::BTreeMap;

use minijinja::{Error, ErrorKind, Value, value::Serde};

use super::{
    Assessment, Finding, Operation, Place, Plan, Playbook, Site,
    needs::Needs,
    playbook::{FindingTemplate, RemedyTemplate, Runbook},
    step_template::StepTemplate,
    template::{Form, ProbeOutput, RenderError, Renderer, Sudo},
};
use crate::{
    alert::{Alert, Kind},
    output::{self, Printout},
    text,
};

const MAX_SENTENCE: usize = 600;
const MAX_PROMPT: usize = 8000;

pub struct Examination<'a> {
    playbook: &'a Playbook,
    alert: &'a Alert,
    site: &'a Site<'a>,
    needs: Needs<'a>,
    render: Renderer<'a>,
    /// Of the probes that ran to their end, or were left out.
    outputs: BTreeMap<String, Value>,
    /// Of those that a finding's `like` names: all that they printed, and their status.
    printed: BTreeMap<String, (String, i32)>,
}

/// Why a step cannot run.
#[derive(Debug, thiserror::Error)]
pub enum Hindrance {
    #[error("it needs the probe `{0}`, which gave no result")]
    NoResult(String),
    #[error("{0}")]
    Fault(String),
}

impl<'a> Examination<'a> {
    pub fn new(playbook: &'a Playbook, alert: &'a Alert, site: &'a Site<'a>) -> Self {
        let (mut render, target) = (Renderer::of_labels(&alert.labels), site.fields());
        render.set("annotations", Serde(&alert.annotations));
        render.set("host", target.get("name").map_or("", String::as_str));
        render.set("target", Serde(&target));
        render.set("probes", BTreeMap::<String, Value>::new());
        render.set("found", false);
        render.set("sudo", Value::from_object(Sudo(site.reads_with_sudo())));
        Self {
            playbook,
            alert,
            site,
            needs: Needs::of(playbook),
            render,
            outputs: BTreeMap::new(),
            printed: BTreeMap::new(),
        }
    }

    /// In a cluster it ends with the cluster's name, whatever the playbook says.
    pub fn title(mut self) -> String {
        let (on_target, whereabouts) = match self.site.place {
            Place::Nowhere => (String::new(), String::new()),
            Place::Host(name, _) => (format!(" on {name}"), String::new()),
            Place::Cluster(object, cluster) if object.kind == Kind::Node => {
                (format!(" on {object}"), format!(" ({})", cluster.name))
            }
            Place::Cluster(object, cluster) => {
                (format!(" on {object}"), format!(" ({} in {})", object.namespace, cluster.name))
            }
        };
        let own = self.playbook.title.as_ref().and_then(|title| self.text(title).ok());
        let title =
            own.filter(|title| !title.is_empty()).unwrap_or_else(|| format!("{}{on_target}", self.alert.name()));
        format!("{}{whereabouts}", text::clip(&text::one_line(&title), 200))
    }

    /// The order in which to ask for the probes.
    pub fn waves(&mut self) -> Vec<Vec<&'a str>> {
        self.needs.waves()
    }

    /// The command for one probe. `Ok(None)` when its template leaves it out for this alert.
    pub fn probe(&mut self, name: &str) -> Result<Option<Operation>, Hindrance> {
        let Some(source) = self.playbook.probes.get(name) else { return Ok(None) };
        if let Some(missing) = self.missing(source.sources()) {
            return Err(Hindrance::NoResult(missing.into()));
        }
        let Some(command) = self.step(source).map_err(Hindrance::Fault)? else {
            self.record(name, ProbeOutput { status: 1, ..ProbeOutput::default() });
            return Ok(None);
        };
        self.site.read(&command).map(Some).map_err(|why| Hindrance::Fault(format!("a probe must be a read, but {why}")))
    }

    /// For a probe that leaves `sudo` to the host: what it would be without.
    pub fn probe_without_sudo(&mut self, name: &str) -> Option<Operation> {
        let source = self.playbook.probes.get(name).filter(|_| self.site.reads_with_sudo())?;
        let with = self.missing(source.sources()).is_none().then(|| self.step(source))?;
        self.render.set("sudo", Value::from_object(Sudo(false)));
        let without = self.step(source);
        self.render.set("sudo", Value::from_object(Sudo(true)));
        self.site.read(&Some(without).filter(|without| *without != with)?.ok()??).ok()
    }

    pub fn record(&mut self, probe: &str, output: ProbeOutput) {
        if self.playbook.findings.iter().flat_map(|finding| &finding.like).any(|like| like.probes.contains_key(probe)) {
            self.printed.insert(probe.into(), (format!("{}\n{}", output.stdout, output.stderr), output.status));
        }
        self.outputs.insert(probe.into(), Serde(output).into());
        self.render.set("probes", self.outputs.clone());
    }

    pub fn assess(mut self) -> Assessment {
        let (playbook, mut assessment) = (self.playbook, Assessment::default());
        if let Some(Err(error)) = playbook.title.as_ref().map(|title| self.text(title)) {
            assessment.faults.push(format!("the title was skipped: {error}"));
        }
        for (index, finding) in playbook.findings.iter().enumerate() {
            if !self.is_as_recorded(finding, &assessment) {
                continue;
            }
            match self.finding(index, finding, &mut assessment.faults) {
                Ok(None) => {}
                Ok(Some(finding)) => {
                    assessment.findings.push(finding);
                    self.render.set("found", true);
                }
                Err(error) => {
                    assessment.faults.push(format!("finding {} was skipped: {error}", index + 1));
                    // It may have applied, so a later one must not say that all is well.
                    self.render.set("found", true);
                }
            }
        }
        for (name, remedy) in &playbook.remedies {
            match self.draft(remedy).and_then(|draft| self.site.plan(&draft)) {
                Ok(plan) => drop(assessment.remedies.insert(name.clone(), plan)),
                Err(why) => assessment.rule_out(name, &why),
            }
        }
        match self.text(playbook.prompt.as_deref().unwrap_or_default()) {
            Ok(prompt) => assessment.prompt = text::clip(&prompt, MAX_PROMPT).into(),
            Err(error) => assessment.faults.push(format!("the prompt was skipped: {error}")),
        }
        if let Some(Runbook::Read { text }) = &playbook.runbook {
            assessment.prompt = format!("{}\n\n{text}", assessment.prompt).trim().into();
        }
        assessment
    }

    fn is_as_recorded(&mut self, finding: &'a FindingTemplate, so_far: &Assessment) -> bool {
        let Some(like) = &finding.like else { return true };
        let shows = |(name, printout): (&String, &Printout)| {
            self.printed.get(name).is_some_and(|(output, status)| printout.is_shown_by(output, *status))
        };
        let remedy = finding.remedy.as_ref().and_then(|name| self.playbook.remedies.get(name));
        so_far.faults.is_empty()
            && so_far.findings.iter().map(Finding::shape).eq(like.findings.iter().cloned())
            && like.probes.iter().all(shows)
            && like.runs.as_ref().is_none_or(|runs| {
                // As in the playbook's tests, from which `runs` comes.
                self.render.set("sudo", Value::from_object(Sudo(false)));
                let plan = remedy.and_then(|remedy| self.draft(remedy).ok());
                self.render.set("sudo", Value::from_object(Sudo(self.site.reads_with_sudo())));
                plan.is_some_and(|plan| output::fits_pattern(&plan.command.to_string(), runs))
            })
    }

    fn finding(
        &mut self,
        index: usize,
        finding: &'a FindingTemplate,
        faults: &mut Vec<String>,
    ) -> Result<Option<Finding>, RenderError> {
        let when = [(finding.when.as_str(), Form::Expression)];
        // Missing data is no evidence, so a probe that did not finish decides nothing.
        if self.missing(when).is_some() {
            return Ok(None);
        }
        self.work_out(when);
        if !self.render.expression(&finding.when)?.is_true() {
            return Ok(None);
        }
        let say = self.sentence(&finding.say)?;
        let mut optional = |key: &str, source: &'a Option<String>| {
            let source = source.as_deref()?;
            let has_its_data = self.missing([(source, Form::Text)]).is_none();
            let sentence = self.sentence(source).map_err(|error| {
                faults
                    .extend(has_its_data.then(|| format!("the `{key}` of finding {} was skipped: {error}", index + 1)))
            });
            sentence.ok().filter(|text| !text.is_empty())
        };
        let (quote, next) = (optional("quote", &finding.quote), optional("next", &finding.next));
        Ok(Some(Finding { index, say, quote, next, remedy: finding.remedy.clone(), sure: finding.sure }))
    }

    fn draft(&mut self, remedy: &'a RemedyTemplate) -> Result<Plan, String> {
        let settle = remedy.settle.unwrap_or(self.site.settle());
        let mut step = |source: &'a StepTemplate| match self.missing(source.sources()) {
            Some(probe) => Err(Hindrance::NoResult(probe.into()).to_string()),
            None => self.step(source)?.ok_or_else(|| "a command of it is empty".to_owned()),
        };
        let run = step(&remedy.run)?;
        let verify = remedy.verify.as_ref().map(&mut step).transpose()?;
        Ok(Plan::new(run, verify, remedy.undo.as_ref().map(step).transpose()?, settle))
    }

    fn step(&mut self, source: &'a StepTemplate) -> Result<Option<Operation>, String> {
        self.work_out(source.sources());
        source.render(&self.render)
    }

    fn text(&mut self, source: &'a str) -> Result<String, RenderError> {
        self.work_out([(source, Form::Text)]);
        self.render.text(source)
    }

    fn sentence(&mut self, source: &'a str) -> Result<String, RenderError> {
        self.text(source).map(|text| text::clip(&text::one_line(&text), MAX_SENTENCE).into_owned())
    }

    /// A probe that these templates need, and that has no output.
    fn missing(&mut self, sources: impl IntoIterator<Item = (&'a str, Form)>) -> Option<&'a str> {
        self.needs.probes(sources).into_iter().find(|probe| !self.outputs.contains_key(*probe))
    }

    /// Gives the renderer the values that these templates use. One that fails is an error only where it is reached.
    fn work_out(&mut self, sources: impl IntoIterator<Item = (&'a str, Form)>) {
        for name in self.needs.values(sources) {
            let Some(source) = self.playbook.values.get(name).filter(|_| !self.render.has(name)) else { continue };
            let value = match self.missing([(source.as_str(), Form::Expression)]) {
                Some(_) => Value::UNDEFINED,
                None => self.render.expression(source).unwrap_or_else(|error| {
                    Error::new(ErrorKind::InvalidOperation, format!("in the value `{name}`: {error}")).into()
                }),
            };
            self.render.set(name, value);
        }
    }
}
