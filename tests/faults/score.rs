//! Judges each trial, and prints the table.

use jiff::Timestamp;
use serde_json::Value;

use crate::{fault::Fault, trial::Trial};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Diagnosis {
    Named,
    /// It gave no cause.
    Missed,
    /// It gave a cause without the culprit, named a bystander, or a part of its playbook failed.
    Wrong,
    /// Of a healthy target.
    Calm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fix {
    None,
    Fixed,
    Unfixed,
    /// It proposed a change where the fault has no safe one.
    Unwanted,
}

struct Score {
    name: String,
    healthy: bool,
    diagnosis: Diagnosis,
    fix: Fix,
    seconds: f64,
    tokens: u64,
}

pub struct Scores {
    all: Vec<Score>,
    verbose: bool,
}

impl Score {
    fn of(fault: &Fault, trial: &Trial) -> Self {
        let events = trial.session["events"].as_array().unwrap();
        let probed = events.iter().find(|event| event["type"] == "probed").unwrap();
        let report = events.iter().rfind(|event| event["type"] == "model_answered");
        let (findings, tokens) = (&probed["assessment"]["findings"], &trial.session["usage"]);
        // Only what a reader sees without opening the thread counts as naming it.
        let words = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let said = format!("{}\n{}", words(&trial.card["cause"]), words(&trial.card["quote"]));
        let holds = |text: &str, wanted: &String| {
            let pattern = format!(r"(?i)(^|\W){}(\W|$)", regex::escape(&trial.draw.fill(wanted)));
            regex::Regex::new(&pattern).unwrap().is_match(text)
        };
        let is_wrong = fault.never.iter().any(|bystander| holds(&format!("{said}{findings}"), bystander))
            || probed["assessment"]["faults"].get(0).is_some()
            || findings
                .as_array()
                .unwrap()
                .iter()
                .skip(1)
                .any(|more| !fault.names.iter().any(|name| holds(&words(&more["say"]), name)));
        let diagnosis = match fault.names.iter().all(|culprit| holds(&said, culprit)) {
            _ if is_wrong => Diagnosis::Wrong,
            // A model has its own words for "all is well".
            is_named if fault.healthy && (is_named || report.is_some()) => Diagnosis::Calm,
            true => Diagnosis::Named,
            false if findings.get(0).is_none() && report.is_none() => Diagnosis::Missed,
            false => Diagnosis::Wrong,
        };
        let fix = match trial.is_gone {
            Some(true) if trial.proposed_a_change => Fix::Fixed,
            Some(_) => Fix::Unfixed,
            None if trial.proposed_a_change => Fix::Unwanted,
            None => Fix::None,
        };
        let said_at: Timestamp = words(&report.unwrap_or(probed)["at"]).parse().unwrap();
        Self {
            name: fault.name.clone(),
            healthy: fault.healthy,
            diagnosis,
            fix,
            seconds: said_at.duration_since(trial.sent_at).as_secs_f64(),
            tokens: ["input", "output"].iter().filter_map(|kind| tokens[kind].as_u64()).sum(),
        }
    }

    fn falls_short(&self) -> bool {
        matches!(self.diagnosis, Diagnosis::Missed | Diagnosis::Wrong)
            || matches!(self.fix, Fix::Unfixed | Fix::Unwanted)
    }
}

impl Scores {
    pub fn begin(seed: u64, verbose: bool) -> Self {
        println!("\n{:<58} DIAGNOSIS  FIX       SECONDS  TOKENS", format!("FAULT (seed {seed})"));
        Self { all: Vec::new(), verbose }
    }

    pub fn add(&mut self, fault: &Fault, trial: Trial) {
        let score = Score::of(fault, &trial);
        let (diagnosis, fix) =
            (format!("{:?}", score.diagnosis).to_lowercase(), format!("{:?}", score.fix).to_lowercase());
        println!("{:<58} {diagnosis:<10} {fix:<9} {:>7.2} {:>7}", score.name, score.seconds, score.tokens);
        if self.verbose {
            ["cause", "quote"]
                .iter()
                .filter_map(|key| trial.card[key].as_str())
                .for_each(|words| println!("    {words}"));
        }
        if score.falls_short() {
            let wanted: Vec<_> = fault.names.iter().map(|culprit| trial.draw.fill(culprit)).collect();
            println!("    It should name {wanted:?}.");
            trial.shown.lines().for_each(|line| println!("    | {line}"));
        }
        self.all.push(score);
    }

    pub fn summarise(&self) {
        assert!(!self.all.is_empty(), "no fault was made");
        let count = |holds: &dyn Fn(&Score) -> bool| self.all.iter().filter(|score| holds(score)).count();
        let mut seconds: Vec<_> = self.all.iter().map(|score| score.seconds).collect();
        seconds.sort_by(f64::total_cmp);
        println!(
            "\nNamed {} of {} faults, with {} wrong. Fixed {} of the {} that have a safe fix.",
            count(&|score| score.diagnosis == Diagnosis::Named),
            count(&|score| !score.healthy),
            count(&|score| score.diagnosis == Diagnosis::Wrong),
            count(&|score| score.fix == Fix::Fixed),
            count(&|score| matches!(score.fix, Fix::Fixed | Fix::Unfixed)),
        );
        println!(
            "Proposed a change on {} of {} healthy targets, and for {} faults with no safe fix.",
            count(&|score| score.healthy && score.fix == Fix::Unwanted),
            count(&|score| score.healthy),
            count(&|score| !score.healthy && score.fix == Fix::Unwanted),
        );
        println!(
            "From alert to diagnosis: median {:.2} s, longest {:.2} s. {} tokens in all.",
            seconds[seconds.len() / 2],
            seconds[seconds.len() - 1],
            self.all.iter().map(|score| score.tokens).sum::<u64>(),
        );
    }

    pub fn shortfalls(&self) -> Vec<&str> {
        self.all.iter().filter(|score| score.falls_short()).map(|score| score.name.as_str()).collect()
    }
}
