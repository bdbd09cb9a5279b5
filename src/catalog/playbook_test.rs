//! A playbook's own tests: probe output in; findings and remedy out.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Assessment, Config, Examination, Hindrance, Place, Playbook, ProbeOutput, Site,
    config::{Cluster, Host},
    playbook::TargetKind,
    yaml::{Document, OneOrMany, one_or_many},
};
use crate::{
    alert::{Alert, Labels, Target},
    period::Period,
    policy::{Policy, Redactor},
    text,
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlaybookTest {
    #[serde(default)]
    labels: Labels,
    #[serde(default)]
    annotations: Labels,
    /// By default, host/web-1, deployment/shop/web or host/node-1@prod.
    #[schemars(with = "Option<String>")]
    target: Option<Target>,
    /// What each probe prints. One that is left out did not finish.
    #[serde(default)]
    probes: IndexMap<String, Printed>,
    /// For each finding that must apply, in order: words of its `say`, `quote` or `next`. No other may apply.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    findings: Vec<String>,
    /// The remedy that must be proposed. Without it, none may be.
    remedy: Option<String>,
    /// Words of that remedy's command.
    runs: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "write the output in quotes, or {stdout: …, stderr: …, status: 1}")]
enum Printed {
    Stdout(String),
    Whole {
        #[serde(default)]
        stdout: String,
        #[serde(default)]
        stderr: String,
        #[serde(default)]
        status: i32,
    },
}

/// The key at fault, what is wrong, and what to do.
type Failure = (String, String, String);

fn fail<T>(key: &str, message: String) -> Result<T, Failure> {
    Err((key.into(), message, "correct the playbook, or the test".into()))
}

/// Runs the tests and takes them out, since a session stores its playbook.
pub(super) fn run_all(playbook: &mut Playbook, policy: &Policy, redactor: &Redactor, document: &mut Document) {
    for (index, test) in std::mem::take(&mut playbook.tests).iter().enumerate() {
        if let Err((key, message, fix)) = test.run(playbook, policy, redactor) {
            let message = format!("test {} of `{}` fails: {message}", index + 1, playbook.name);
            document.note(&format!("tests[{index}]{key}"), redactor.redact(&message), fix);
        }
    }
}

impl PlaybookTest {
    fn run(&self, playbook: &Playbook, policy: &Policy, redactor: &Redactor) -> Result<(), Failure> {
        self.judge(&self.assess(playbook, policy, redactor)?)
    }

    /// On a target that is in no inventory, and that nothing connects to.
    pub(super) fn assess(
        &self,
        playbook: &Playbook,
        policy: &Policy,
        redactor: &Redactor,
    ) -> Result<Assessment, Failure> {
        let usual = match playbook.target {
            TargetKind::Host => "host/web-1",
            TargetKind::Kubernetes => "deployment/shop/web",
            TargetKind::Node => "host/node-1@prod",
            TargetKind::None => "none",
        };
        let target = self.target.clone().or(usual.parse().ok()).unwrap_or(Target::None);
        if TargetKind::of(&target) != playbook.target {
            return Err((
                ".target".into(),
                format!("the playbook is not for {target}"),
                format!("write one like {usual}"),
            ));
        }
        let host =
            Host { patterns: Vec::new(), address: None, ssh: None, local: false, sudo: false, withhold: Vec::new() };
        let cluster = Cluster {
            name: if let Target::Object(object) = &target { object.cluster.clone() } else { None }
                .unwrap_or("prod".into()),
            kubeconfig: None,
            context: None,
            in_cluster: false,
            namespaces: Vec::new(),
            changes: true,
            change_nodes: true,
            settle: Period::minutes(5),
            withhold: IndexMap::new(),
        };
        let place = match &target {
            Target::Host(name) => Place::Host(name, &host),
            Target::Object(object) => Place::Cluster(object, &cluster),
            Target::None => Place::Nowhere,
        };
        self.assess_at(playbook, &Site { target: &target, place, config: &Config::default(), policy, redactor })
    }

    fn assess_at(&self, playbook: &Playbook, site: &Site) -> Result<Assessment, Failure> {
        let mut alert = Alert { annotations: self.annotations.clone(), ..Alert::firing(self.labels.clone()) };
        alert.labels.entry("alertname".into()).or_insert("Test".into());
        if self.probes.is_empty() && !playbook.probes.is_empty() {
            return Err((
                String::new(),
                "it gives no probe's output, so it tests nothing".into(),
                "add `probes`".into(),
            ));
        }
        if let Some(name) = self.probes.keys().find(|name| !playbook.probes.contains_key(*name)) {
            let fix = text::suggest(name, playbook.probes.keys().map(String::as_str));
            return Err((format!(".probes.{name}"), format!("there is no probe `{name}`"), fix));
        }
        let mut examination = Examination::new(playbook, &alert, site);
        for name in examination.waves().concat() {
            let key = if self.probes.contains_key(name) { format!(".probes.{name}") } else { String::new() };
            match (examination.probe(name), self.probes.get(name)) {
                (Ok(Some(_)), Some(printed)) => examination.record(name, printed.as_a_playbook_sees_it(site.redactor)),
                (Ok(_) | Err(Hindrance::NoResult(_)), None) => {}
                (Ok(None), Some(_)) => return fail(&key, format!("the probe `{name}` is left out for this alert")),
                (Err(why), _) => return fail(&key, format!("the probe `{name}` would not run: {why}")),
            }
        }
        Ok(examination.assess())
    }

    fn judge(&self, assessment: &Assessment) -> Result<(), Failure> {
        if let Some(fault) = assessment.faults.first() {
            return fail("", fault.clone());
        }
        let said: Vec<_> = (assessment.findings.iter())
            .map(|found| {
                [&found.say].into_iter().chain(&found.quote).chain(&found.next).cloned().collect::<Vec<_>>().join(" ")
            })
            .collect();
        let agrees = |(said, words): (&String, &String)| has_words(said, words);
        if said.len() != self.findings.len() || !said.iter().zip(&self.findings).all(agrees) {
            let said = said.iter().map(|said| format!("“{said}”")).collect::<Vec<_>>().join(" and ");
            return fail(".findings", format!("it finds {}", if said.is_empty() { "nothing" } else { &said }));
        }
        match (assessment.choice(), &self.remedy) {
            (None, None) if self.runs.is_none() => Ok(()),
            (None, _) => fail(".remedy", "it proposes nothing".into()),
            (Some((_, name, plan)), expected) => {
                let command = plan.command.to_string();
                let is_right =
                    expected.as_deref() == Some(name) && self.runs.iter().all(|words| has_words(&command, words));
                if is_right { Ok(()) } else { fail(".remedy", format!("it proposes `{name}`, which runs `{command}`")) }
            }
        }
    }
}

/// Whole ones, so that `50 MiB` is not found in `150 MiB`, nor `a.tmp` in `a.tmp.old`.
fn has_words(said: &str, words: &str) -> bool {
    let split = |text: &str| -> Vec<String> {
        text.split_whitespace().map(|word| word.trim_end_matches(['.', ',', ':', ';']).into()).collect()
    };
    let words = split(words);
    !words.is_empty() && split(said).windows(words.len()).any(|window| window == words)
}

impl Printed {
    fn as_a_playbook_sees_it(&self, redactor: &Redactor) -> ProbeOutput {
        let (stdout, stderr, status) = match self {
            Self::Stdout(stdout) => (stdout.as_str(), "", 0),
            Self::Whole { stdout, stderr, status } => (stdout.as_str(), stderr.as_str(), *status),
        };
        ProbeOutput { stdout: redactor.redact(stdout).into(), stderr: redactor.redact(stderr).into(), status }
    }
}
