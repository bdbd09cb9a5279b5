//! Finds a playbook's mistakes before an alert does.

use std::{
    fmt,
    sync::{Arc, LazyLock},
};

use minijinja::{
    Value,
    value::{Object, ObjectRepr, Serde},
};

use regex::Regex;

use super::{
    Operation,
    needs::Needs,
    playbook::{Playbook, TargetKind},
    step_template::StepTemplate,
    template::{self, Form, ProbeOutput, Renderer, Sudo, VARIABLES},
    yaml::Document,
};
use crate::{
    alert::Labels,
    policy::{Level, Policy, Redactor},
    text,
};

const MAX_PROBES: usize = 32;
const MAX_VALUES: usize = 128;
/// A label may hold any of these kinds of value. A command is at fault only if it fails with them all.
const SAMPLES: [&str; 4] = ["sample", "1", "localhost", "/var/log/sample"];

pub(super) fn check(playbook: &Playbook, policy: &Policy, redactor: &Redactor, document: &mut Document) {
    let probes: Vec<_> = playbook.probes.keys().map(String::as_str).collect();
    let values: Vec<_> = playbook.values.keys().map(String::as_str).collect();
    let mut checker = Checker { kind: playbook.target, policy, redactor, probes: &probes, values: &values, document };
    let mut needs = Needs::of(playbook);
    checker.optional("title", &playbook.title, Form::Text, Level::Deny);
    if let Some(probe) = playbook.title.iter().flat_map(|title| needs.probes([(title.as_str(), Form::Text)])).next() {
        let message = format!("the title is written before the probe `{probe}` runs");
        checker.document.note("title", message, "use only the alert and the target");
    }
    let runnable = needs.waves().concat();
    for (index, (name, source)) in playbook.probes.iter().enumerate() {
        let at = format!("probes.{name}");
        if index == MAX_PROBES {
            checker.document.note(
                &at,
                format!("a playbook has at most {MAX_PROBES} probes"),
                "leave the rest to the model",
            );
        }
        if !runnable.contains(&name.as_str()) {
            checker.document.note(
                &at,
                "it waits for probes that wait for each other, or for itself",
                "break the circle",
            );
        }
        checker.name(&at, "probe", name);
        checker.step(&at, source, Level::Allow);
    }
    for (index, (name, source)) in playbook.values.iter().enumerate() {
        let at = format!("values.{name}");
        if index == MAX_VALUES {
            checker.document.note(&at, format!("a playbook has at most {MAX_VALUES} values"), "split it in two");
            return;
        }
        if VARIABLES.contains(&name.as_str())
            || template::names(name, Form::Expression).is_ok_and(|names| names.is_empty())
        {
            checker.document.note(&at, format!("`{name}` already means something in a template"), "rename it");
        } else if template::names(source, Form::Expression).is_ok_and(|names| names.contains(&"found".into())) {
            checker.document.note(
                &at,
                "a value is worked out once, and `found` changes",
                "use `found` in the finding's `when`",
            );
        } else if needs.values([(source.as_str(), Form::Expression)]).contains(&name.as_str()) {
            checker.document.note(&at, format!("`{name}` is worked out from itself"), "break the circle");
        }
        checker.name(&at, "value", name);
        checker.template(&at, source, Form::Expression, Level::Deny);
    }
    checker.optional("prompt", &playbook.prompt, Form::Text, Level::Deny);
    for (index, finding) in playbook.findings.iter().enumerate() {
        let at = format!("findings[{index}]");
        checker.template(&format!("{at}.when"), &finding.when, Form::Expression, Level::Deny);
        checker.template(&format!("{at}.say"), &finding.say, Form::Text, Level::Deny);
        checker.optional(&format!("{at}.quote"), &finding.quote, Form::Text, Level::Deny);
        checker.optional(&format!("{at}.next"), &finding.next, Form::Text, Level::Deny);
        if let Some(name) = finding.remedy.as_ref().filter(|name| !playbook.remedies.contains_key(*name))
            && !checker.document.is_damaged("remedies")
        {
            let fix = text::suggest(name, playbook.remedies.keys().map(String::as_str));
            checker.document.note(&format!("{at}.remedy"), format!("there is no remedy `{name}`"), fix);
        }
    }
    for (name, remedy) in &playbook.remedies {
        let at = |part: &str| format!("remedies.{name}.{part}");
        let run = checker.step(&at("run"), &remedy.run, Level::Ask);
        let undo = remedy.undo.as_ref().and_then(|undo| checker.step(&at("undo"), undo, Level::Ask));
        let verify = remedy.verify.as_ref().and_then(|verify| checker.step(&at("verify"), verify, Level::Allow));
        if matches!(verify, Some(Operation::Get(_) | Operation::Logs(_) | Operation::Query(_))) {
            checker.document.note(
                &at("verify"),
                "this passes whenever it gets an answer, so it checks nothing",
                "use a command, or leave it to an action's own check",
            );
        }
        match (run, undo) {
            (Some(Operation::Get(_) | Operation::Logs(_) | Operation::Query(_)), _) => {
                checker.document.note(&at("run"), "this only reads", "use `kubernetes_action` or `pod_execute`")
            }
            (Some(Operation::Action(_)), Some(_)) => {
                checker.document.note(&at("undo"), "stanch derives the undo of an action", "remove it")
            }
            (_, Some(Operation::Get(_) | Operation::Logs(_) | Operation::Query(_) | Operation::Action(_))) => {
                checker.document.note(&at("undo"), "the undo of a command is a command", "use `pod_execute`")
            }
            _ => {}
        }
    }
}

/// A trial reaches only some of a template, so each pattern that is written out is compiled by itself.
fn patterns_in(source: &str) -> Result<(), (String, String)> {
    static CALL: LazyLock<Regex> =
        LazyLock::new(|| text::fixed_regex(r#"\| *(?:extract|grep|rows)\(('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")[,)]"#));
    CALL.captures_iter(source).try_for_each(|call| {
        let tried = Renderer::of_labels(&Labels::new()).expression(&format!("'' | grep({})", &call[1]));
        tried
            .map(drop)
            .map_err(|error| (format!("the template is wrong: {error}"), "correct the regular expression".into()))
    })
}

struct Checker<'a> {
    kind: TargetKind,
    policy: &'a Policy,
    redactor: &'a Redactor,
    probes: &'a [&'a str],
    values: &'a [&'a str],
    document: &'a mut Document,
}

/// Stands for a value, and for each of its fields.
#[derive(Debug)]
struct Sample(&'static str);

impl Object for Sample {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        Some(Value::from_dyn_object(self.clone()))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl Checker<'_> {
    fn name(&mut self, at: &str, kind: &str, name: &str) {
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            self.document.note(
                at,
                format!("a template cannot refer to a {kind} called `{name}`"),
                "use letters, digits and `_`",
            );
        }
    }

    fn optional(&mut self, at: &str, source: &Option<String>, form: Form, at_most: Level) {
        source.iter().for_each(|source| self.template(at, source, form, at_most));
    }

    /// The step, with a sample in place of each template, if it is sound.
    fn step(&mut self, at: &str, step: &StepTemplate, at_most: Level) -> Option<Operation> {
        step.sources().into_iter().for_each(|(source, form)| self.template(at, source, form, at_most));
        let sample = |source: &str, _| Ok(if source.contains('{') { "1".into() } else { source.into() });
        let (message, fix) = match (step.with_values(sample).transpose()?, self.kind) {
            (Err(why), _) => (why, "docs/kubernetes.md lists the tools and their arguments"),
            (Ok(operation @ Operation::Query(_)), _) => return Some(operation),
            (Ok(_), TargetKind::None) => (super::NOWHERE.into(), "remove it, or change `target`"),
            (Ok(Operation::Shell(_)), TargetKind::Kubernetes | TargetKind::Node) => {
                ("a cluster runs no bare command".into(), "write `pod_execute: {command: …}`")
            }
            (Ok(operation), TargetKind::Host) if !matches!(operation, Operation::Shell(_)) => {
                ("Kubernetes tools do not work on a host".into(), "write `target: kubernetes`, or a command")
            }
            (Ok(Operation::Action(_)), _) if at_most == Level::Allow => {
                ("this runs unasked, and an action is always a change".into(), "make it a remedy's `run`")
            }
            (Ok(operation), _) => return Some(operation),
        };
        self.document.note(at, message, fix);
        None
    }

    fn template(&mut self, at: &str, source: &str, form: Form, at_most: Level) {
        if form == Form::Command && self.redactor.redact(source) != source {
            let fix =
                "commands are stored and shown in chat; keep the secret in a file on the host that the program reads";
            return self.document.note(at, "this command holds what looks like a secret", fix);
        }
        if let Err((message, fix)) = self
            .names(source, form)
            .and_then(|()| patterns_in(source))
            .and_then(|()| self.try_out(source, form, at_most))
        {
            self.document.note(at, message, fix);
        }
    }

    fn names(&self, source: &str, form: Form) -> Result<(), (String, String)> {
        let syntax = match form {
            Form::Expression => "write an expression with no braces, like \"'oom' in probes.log.stdout\"",
            Form::Text | Form::Command | Form::Query => {
                "write a value like {{ labels.name }}; put literal braces in {% raw %}…{% endraw %}"
            }
        };
        let names = template::names(source, form)
            .map_err(|error| (format!("the template is wrong: {}", template::describe(&error)), syntax.into()))?;
        for name in &names {
            let unknown = |part: &str, known: &[&str]| {
                let message = format!("in `{name}`, `{part}` is not known here");
                if known.contains(&part) { Ok(()) } else { Err((message, text::suggest(part, known.iter().copied()))) }
            };
            let mut parts = name.split('.');
            let root = parts.next().unwrap_or_default();
            if !self.document.is_damaged("values") {
                unknown(root, &[&VARIABLES, self.values].concat())?;
            }
            if root == "target" {
                parts.next().map_or(Ok(()), |part| unknown(part, &["kind", "name", "namespace", "cluster"]))?;
            } else if name == "probes" {
                return Err((
                    "stanch cannot tell which probe this waits for".into(),
                    "write it like probes.log.stdout".into(),
                ));
            } else if root == "probes" && !self.document.is_damaged("probes") {
                parts
                    .zip([self.probes, &["stdout", "stderr", "status"]])
                    .try_for_each(|(part, known)| unknown(part, known))?;
            }
        }
        Ok(())
    }

    fn try_out(&self, source: &str, form: Form, at_most: Level) -> Result<(), (String, String)> {
        let mut refusal = None;
        for sample in SAMPLES {
            let filled = |map: &str| -> Labels {
                template::keys_of(map, source, form).into_iter().map(|key| (key, sample.into())).collect()
            };
            let output = ProbeOutput { stdout: sample.into(), ..ProbeOutput::default() };
            let probes: indexmap::IndexMap<_, _> = self.probes.iter().map(|name| (name, &output)).collect();
            let labels = filled("labels");
            let mut render = Renderer::of_labels(&labels);
            self.values.iter().for_each(|name| render.set(name, Value::from_object(Sample(sample))));
            render.set("annotations", Serde(filled("annotations")));
            render.set("target", Serde(filled("target")));
            render.set("host", "localhost");
            render.set("probes", Serde(probes));
            render.set("found", false);
            render.set("sudo", Value::from_object(Sudo(true)));
            let rendered = match form {
                Form::Command => render.command(source),
                Form::Query => render.query(source).map(|_| String::new()),
                Form::Text => render.text(source).map(|_| String::new()),
                Form::Expression => render.expression(source).map(|_| String::new()),
            };
            match rendered {
                Err(error) if error.always => {
                    return Err((
                        format!("the template is wrong: {error}"),
                        "docs/playbooks.md lists the filters".into(),
                    ));
                }
                Err(error) if form == Form::Query && sample == SAMPLES[1] && error.to_string().contains("quotes") => {
                    return Err((error.to_string(), r#"write it like up{job="{{ labels.job }}"}"#.into()));
                }
                Err(_) => {}
                Ok(command) if command.is_empty() => return Ok(()),
                Ok(command) => match self.policy.judge(&command, None).verdict {
                    verdict if verdict.level <= at_most => return Ok(()),
                    verdict => refusal = refusal.or(Some(verdict)),
                },
            }
        }
        refusal.map_or(Ok(()), |verdict| match verdict.level {
            Level::Deny => Err((format!("this command may never run: {}", verdict.reason), "remove it".into())),
            Level::Allow | Level::Ask => Err((
                format!("this command runs unasked, so it must be a read, but {}", verdict.reason),
                "try commands with `stanch policy COMMAND`; docs/policy.md shows how to describe a read of your own"
                    .into(),
            )),
        })
    }
}
