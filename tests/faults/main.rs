//! Makes real faults, sends their alerts to the real binary, and judges what it says and does. `run` starts it.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod fault;
mod repeats;
mod score;
mod trial;

use std::{env, path::Path};

use fault::Fault;
use score::Scores;

const QUICK_REPEAT: &str = "^disk: a deleted log held open$";
const OWN_FAULTS: [&str; 4] = ["hosts.yaml", "services.yaml", "kubernetes.yaml", "blind.yaml"];

fn setting(name: &str) -> Option<String> {
    env::var(format!("STANCH_FAULTS_{name}")).ok().filter(|value| !value.is_empty())
}

fn all_faults() -> Vec<Fault> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/faults");
    let files = setting("FILE").map_or(OWN_FAULTS.map(|name| here.join(name)).into(), |file| vec![file.into()]);
    files.iter().flat_map(|file| fault::read(file)).collect()
}

fn seed() -> u64 {
    setting("SEED").map_or(1, |seed| seed.parse().expect("the seed is a number"))
}

fn can_be_made(fault: &Fault) -> bool {
    !fault.is_in_a_cluster() || env::var_os("STANCH_TEST_KUBECONFIG").is_some()
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_repeat_takes_no_model_call_and_another_cause_gets_no_old_fix() {
    let (all, only, mut shortfalls) = (all_faults(), setting("ONLY"), Vec::new());
    let pattern = regex::Regex::new(only.as_deref().unwrap_or(QUICK_REPEAT)).expect("--only takes a pattern");
    for fault in all.iter().filter(|fault| fault.gone.is_some() && can_be_made(fault) && pattern.is_match(&fault.name))
    {
        let is_alike = |other: &&Fault| {
            other.name != fault.name
                && other.alert == fault.alert
                && other.on == fault.on
                && (only.is_some() || other.quick)
        };
        shortfalls.extend(repeats::run(fault, &Vec::from_iter(all.iter().filter(is_alike)), seed()).await);
    }
    assert!(shortfalls.is_empty(), "these fell short: {shortfalls:#?}");
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn faults_are_named_and_healthy_targets_left_alone() {
    let (only, seed) = (setting("ONLY"), seed());
    let model = setting("MODEL").map(|config| trial::model_of(Path::new(&config)));
    let is_wanted = |fault: &Fault| match &only {
        Some(pattern) => regex::Regex::new(pattern).expect("--only takes a pattern").is_match(&fault.name),
        None => fault.quick,
    };

    let mut scores = Scores::begin(seed, setting("VERBOSE").is_some());
    let mut left_out = 0;
    for fault in all_faults().into_iter().filter(is_wanted) {
        if !can_be_made(&fault) {
            left_out += 1;
            continue;
        }
        scores.add(&fault, trial::run(&fault, seed, model.as_ref()).await);
    }
    scores.summarise();
    if left_out > 0 {
        println!("Left out {left_out}, for want of a cluster.");
    }
    // A model's score is for its user to weigh.
    assert!(model.is_some() || scores.shortfalls().is_empty(), "these fell short: {:?}", scores.shortfalls());
}
